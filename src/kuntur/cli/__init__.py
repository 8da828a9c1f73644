"""The commands. A module imports only what its command uses, since people call them in loops."""
