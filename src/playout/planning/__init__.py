"""Swarm planning over a simulator. It needs only NumPy."""
