"""Resolution, identification and loading of diffusion models."""
