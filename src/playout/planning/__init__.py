"""Swarm planning over a simulator. It imports neither JAX nor Numba."""
