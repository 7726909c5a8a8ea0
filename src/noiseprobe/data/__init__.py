"""Dataset reading, image preprocessing, duplicate detection and sharding."""
