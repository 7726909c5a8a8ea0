"""Readers for each dataset layout and table format."""
