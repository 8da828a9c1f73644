"""What ads and logs say about a pool and its jobs, worked out once for the commands and the web page."""
