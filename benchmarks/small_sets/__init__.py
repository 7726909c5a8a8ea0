"""Measurements of extraction and of replicas, on LoRAs of a few photos of one subject."""
