"""Real problems, solved with the library's own methods. None imports another."""
