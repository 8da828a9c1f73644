"""The master: it starts, watches and restarts the daemons of one machine."""
