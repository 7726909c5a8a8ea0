"""General utilities that depend on no domain module."""
