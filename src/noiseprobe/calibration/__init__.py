"""Estimation of the target's training preprocessing and LoRA scale from the models' outputs."""
