"""The `playout` command: one module per subcommand, which parses, calls the library and prints."""
