"""Typed settings and the enumerations that they use."""
