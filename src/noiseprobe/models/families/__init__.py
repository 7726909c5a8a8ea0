"""The model families: a registry, and one module for each architecture."""
