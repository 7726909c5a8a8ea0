"""Membership inference attacks. To add one, write a module here and register it in `config/attacks.py`."""
