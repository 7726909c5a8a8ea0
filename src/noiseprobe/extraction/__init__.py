"""The extraction test: sample a model, and search the samples for copies of the audited images."""
