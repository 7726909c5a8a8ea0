"""The lab: every attack and defense on small models, as reported in docs/lab.md."""
