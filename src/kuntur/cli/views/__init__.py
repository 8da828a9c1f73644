"""How the query commands lay out ads. Nothing here talks to a daemon."""
