"""Why a job does or does not run, worked out from ads alone."""
