"""Controls: checks that an audit's data, models and outputs are valid. A failed control prevents a pass."""
