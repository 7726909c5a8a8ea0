"""Adapter formats such as LoRA, and their merging into a base model."""
