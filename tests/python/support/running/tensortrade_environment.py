"""An environment for TensorTrade and the old `gym`, over the one that runs the tests.

They are kept apart because SB3 imports `gym` wherever it finds it, which would change every test.
"""

import hashlib
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from on_system import BUILD, WINDOWS

ROOT = Path(__file__).resolve().parents[4]
PREFIX = BUILD / "tensortrade"
PYTHON = PREFIX / ("Scripts/python.exe" if WINDOWS else "bin/python")
PACKAGES = Path(sysconfig.get_path("purelib", "venv", {"base": PREFIX}))
REQUIREMENTS = ROOT / "requirements" / "story-tensortrade.txt"


def install():
    if WINDOWS:  # tests/ports/ports.sh has made it.
        return
    import fcntl

    with REQUIREMENTS.open() as lock:  # Tests run in two processes.
        fcntl.flock(lock, fcntl.LOCK_EX)
        _install()


def _install():
    recipe = REQUIREMENTS.read_bytes() + Path(__file__).read_bytes() + sys.prefix.encode()
    stamp = PREFIX / hashlib.sha256(recipe).hexdigest()
    if stamp.exists():
        return
    venv.create(PREFIX, clear=True, symlinks=True)
    paths = [*(each for each in sys.path if each.endswith("-packages")), str(BUILD / "python")]
    (PACKAGES / "tests.pth").write_text("\n".join(paths))
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--no-compile", "--no-warn-conflicts"]
    subprocess.run([*pip, "--requirement", REQUIREMENTS], check=True)
    subprocess.run([*pip, "--no-deps", "tensortrade==1.0.3"], check=True)
    stamp.touch()
