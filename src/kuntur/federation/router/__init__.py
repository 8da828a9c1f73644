"""The job router: it chooses a route for each matching job, and has the schedd queue a transformed copy."""
