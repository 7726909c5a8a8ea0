"""Benchmarks. Run each one as a module from the repository root."""
