"""Glideins: execution points that run as jobs elsewhere.

At home a glidein is a grid job, so the queue remembers it and the grid manager follows it. `launching`
submits a `script` that carries `orders`, and where that lands, `pilot` runs a master under them.
"""
