"""Many agents in one PettingZoo environment, in groups that each share a network."""
