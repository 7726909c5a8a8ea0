"""Complete commands that run in one process."""
