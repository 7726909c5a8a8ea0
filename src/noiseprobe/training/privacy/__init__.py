"""The parts of DP-SGD: accounting, per-unit gradients, clipping, random values and the order of releases."""
