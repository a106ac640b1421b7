"""Benchmarks that are programs of their own. From bench/, run `python -m programs.NAME`."""
