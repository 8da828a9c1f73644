"""The steps that fill in a job's ad. Each reads commands from a `Draft` and writes attributes to it."""
