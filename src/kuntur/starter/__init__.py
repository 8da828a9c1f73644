"""The process that supervises the jobs of one claim."""
