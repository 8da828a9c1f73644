"""The negotiator: who gets which slot."""
