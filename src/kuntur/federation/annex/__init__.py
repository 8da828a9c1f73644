"""The annex: cloud machines, each of which boots into a glidein and ends with it."""
