"""The classes and functions that users see. Each converts to the conventions of its trainer."""
