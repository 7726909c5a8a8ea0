"""Fine-tuning of diffusion models, with optional defenses against membership leakage."""
