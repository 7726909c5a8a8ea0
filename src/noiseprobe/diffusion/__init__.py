"""Noise schedules, inversion and sampling, as operations on tensors."""
