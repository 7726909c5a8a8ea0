"""The loading of networks, and their execution on a device."""
