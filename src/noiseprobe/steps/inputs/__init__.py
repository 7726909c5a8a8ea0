"""Resolution and validation of an audit's models and datasets."""
