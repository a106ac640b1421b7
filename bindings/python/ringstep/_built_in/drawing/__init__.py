"""Frames of the built-in native envs. They are drawn in the caller, from each env's state."""
