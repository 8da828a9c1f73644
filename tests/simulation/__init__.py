"""The production cores in a seeded world of faults. Only shells, disks, networks and starters are models.

Another core joins as a `Process` that feeds it events and performs its effects (see `central`), an
entry in `Pool.daemons`, which exposes it to every fault, and its invariants in `World.checks`.
"""
