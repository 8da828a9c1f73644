"""Sending jobs to other pools and other batch systems."""
