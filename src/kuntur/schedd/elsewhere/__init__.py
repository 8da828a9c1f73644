"""Jobs that run outside the schedd's own pool: forwarded to a grid resource, routed, or flocked."""
