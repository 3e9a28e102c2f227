"""Experience replay: blocks of steps, a column store, and a priority tree."""
