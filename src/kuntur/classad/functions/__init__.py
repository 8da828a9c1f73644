"""The built-in functions. `table` lists them all; each other module loads at its first call."""
