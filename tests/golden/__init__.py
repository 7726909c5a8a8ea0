"""Compatibility with version 0.1.0. The files in `expected/` were recorded from that version: never regenerate them."""
