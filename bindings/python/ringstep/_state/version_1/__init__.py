"""Reads what only version 1 of the format has. Files of that version must open for good."""
