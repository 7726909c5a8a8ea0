"""The steps of an audit. Each is one function that takes a spec and a store, and returns artifact references."""
