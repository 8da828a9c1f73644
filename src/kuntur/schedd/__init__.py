"""The schedd: the durable queue of an access point, and the shadows of its running jobs."""
