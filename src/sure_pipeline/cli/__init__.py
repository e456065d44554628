"""The `sure` command: one module for each subcommand, which parses its options, calls the work and prints."""
