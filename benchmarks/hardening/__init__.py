"""The benchmark of the defenses and of `harden`; see docs/defenses.md."""
