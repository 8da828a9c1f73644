"""The collector: the ads of the pool, and the hub through which its daemons reach each other."""
