"""How commands and daemons talk: addresses, messages, transport and who may do what."""
