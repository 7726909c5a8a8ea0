"""Image similarity and model utility metrics."""
