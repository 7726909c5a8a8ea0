"""Statistics and the verdict, computed from score arrays. No module here imports torch."""
