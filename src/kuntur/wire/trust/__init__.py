"""Keys, certificates and tokens. docs/security.md describes the files and what each party is trusted with."""
