import signal

import pytest

from ringstep._state import registry

# A shell starts a background job with SIGINT ignored, and Python then never raises
# KeyboardInterrupt. The programs that tests start inherit the default from this too.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def own_state_registry(monkeypatch):
    """What one test gives to register_state would otherwise travel with every later snapshot."""
    monkeypatch.setattr(registry, "_entries", {})
