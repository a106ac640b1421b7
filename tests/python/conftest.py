import signal

import pytest

from ringstep._checks import user_code
from ringstep._state import registry

# A shell starts a background job with SIGINT ignored, and Python then never raises
# KeyboardInterrupt. The programs that tests start inherit the default from this too.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def own_state_registry(monkeypatch):
    """What one test gives to register_state would otherwise travel with every later snapshot."""
    monkeypatch.setattr(registry, "_entries", {})


@pytest.fixture(autouse=True, scope="module")
def without_other_test_files(request):
    """Each pool reads the user's modules as it opens, and pytest has imported every test file."""
    own_modules, this = user_code.own_modules, request.module.__name__

    def without_others():
        return [name for name in own_modules() if name == this or not name.startswith("test_")]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(user_code, "own_modules", without_others)
        yield
