"""The file layouts and metadata that trainers save."""
