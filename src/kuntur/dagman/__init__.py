"""Workflows: reading DAG files, and running them.

`reader` turns files into a `graph`. The `ledger` works out each node's state from the nodes log alone, so
a restart only has to read that log again. The `core` decides what to start, and the `shell` does it.
`life` is condor_dagman from start to end, and `manager_job` describes it to the schedd.
"""
