"""Networks, and how their weights are held."""
