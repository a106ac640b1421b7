"""The Python side of a worker. C callers start one with `python -m ringstep._worker`."""
