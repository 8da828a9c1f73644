"""Life cycle, signals and logs, the same for every daemon."""
