"""The engine's pool with what Python adds to it: factories, spaces, options and calls by name."""
