"""Saves and loads the state of one Python env: exactly, or not at all. Start at keeper.py."""
