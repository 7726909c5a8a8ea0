"""The overhead of each command and pipeline at several dataset sizes."""
