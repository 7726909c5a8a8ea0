"""Defenses against membership leakage, implemented as hooks of the training loop."""
