"""Games: the contract, exact exploitability, and CFR+, Deep CFR and NFSP."""
