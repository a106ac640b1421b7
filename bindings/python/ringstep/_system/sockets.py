"""Addresses at which the processes of one machine connect to each other."""

import os
import secrets
import sys
import tempfile


def new_address() -> str:
    """For multiprocessing's Listener and Client."""
    name = f"ringstep-{secrets.token_hex(12)}"
    if sys.platform == "linux":
        return f"\0{name}"  # An abstract address needs no directory and leaves no file.
    pipe = rf"\\.\pipe\{name}"
    return pipe if sys.platform == "win32" else os.path.join(tempfile.gettempdir(), name)
