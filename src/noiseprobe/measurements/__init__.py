"""Model queries, and their cached execution on shards."""
