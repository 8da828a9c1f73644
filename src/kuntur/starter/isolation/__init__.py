"""Keeping a job that is not the account's own from the machine's other jobs, and from its owner's files."""
