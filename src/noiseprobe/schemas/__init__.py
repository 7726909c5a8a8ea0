"""The versioned records that commands write, and the names of their files."""
