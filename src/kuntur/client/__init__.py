"""Blocking clients of the daemons, light enough for commands that are called in loops."""
