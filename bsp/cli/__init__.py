"""The `bsp` command: options, progress and exit codes."""
