"""The error rates of the controls, on models without a training record."""
