"""Taking a consistent copy of a spool, and keeping it in one file."""
