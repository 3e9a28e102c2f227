"""Learning from replayed experience: agents, their loop, and the trainer around it."""
