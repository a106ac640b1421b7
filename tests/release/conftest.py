import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
RELEASES = sorted(path.parent.name for path in HERE.glob("*/python.txt"))
assert RELEASES, f"{HERE} has no release"


@pytest.fixture(scope="session", params=RELEASES)
def release(request):
    """The folder of a release."""
    return HERE / request.param


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation of today's build."""
    path = tmp_path_factory.mktemp("prefix")
    subprocess.run(["cmake", "--install", HERE.parents[1] / "build", "--prefix", path], check=True)
    return path
