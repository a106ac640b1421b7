"""Snapshots of Python envs: each is exact, or is refused when it is taken.

Start at snapshotter.py. To save the objects of another package, see libraries/__init__.py.
"""
