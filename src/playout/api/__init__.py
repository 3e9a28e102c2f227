"""The functions that `playout` exports. They check input first, and import JAX late."""
