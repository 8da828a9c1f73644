"""The production cores in a seeded world of faults. Only shells, disks, networks and starters are models.

Another core joins as a `Process` that feeds it events and performs its effects (see `central`), given
to `Pool.start`. Its invariants go in `World.checks` and `Pool.unfinished`, and its own `run_seed`, built
on `scenario.play`, in `SCENARIOS`.
"""
