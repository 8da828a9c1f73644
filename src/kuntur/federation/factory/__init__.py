"""The factory, a daemon that keeps as many glideins at each site as the pool's idle jobs call for."""
