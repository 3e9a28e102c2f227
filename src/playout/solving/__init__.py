"""Two-player zero-sum games: the contract, exact exploitability, and CFR+, Deep CFR and NFSP."""
