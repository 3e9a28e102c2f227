"""Two-player zero-sum games: the contract, exact judges, and CFR+, Deep CFR and NFSP."""
