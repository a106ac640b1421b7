"""The tutorial, followed line by line in an empty folder."""

import os
import re
import shlex
import subprocess
import sys
import tomllib

import pytest

from manual import ROOT, snippets

TEXT = (ROOT / "docs/tutorial.md").read_text("utf-8")
COMMANDS = dict(re.findall(r"```console\n\$ (.*?)\n(.*?)```", TEXT, re.DOTALL))
WITH_SB3 = ["python train.py", "python watch.py"]


@pytest.fixture
def type_in(tmp_path):
    for code in snippets("docs/tutorial.md"):
        (tmp_path / re.match(r"# (\w+\.py)\n", code)[1]).write_text(code)

    def type_in(command):
        program, *arguments = shlex.split(command)
        module = [] if program == "python" else ["-m", program]
        done = subprocess.run(
            [sys.executable, *module, *arguments],
            cwd=tmp_path,
            env=os.environ | {"SDL_VIDEODRIVER": "dummy"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return type_in


@pytest.mark.parametrize("command", [each for each in COMMANDS if each not in WITH_SB3])
def test_a_command_prints_what_is_shown(type_in, command):
    assert type_in(command) == COMMANDS[command]


@pytest.mark.heavy
@pytest.mark.extra
def test_the_agent_learns_and_is_filmed(type_in, tmp_path):
    import imageio.v3 as imageio

    printed, _ = map(type_in, WITH_SB3)
    assert int(re.fullmatch(r"mean return: (\d+)\n", printed)[1]) > 300
    [video] = re.findall(r"Open `(\S+\.mp4)`", TEXT)
    assert sum(1 for _ in imageio.imiter(tmp_path / video, plugin="FFMPEG")) > 100


def test_every_program_is_run_or_imported_and_the_extras_exist():
    names = set(re.findall(r"```python\n# (\w+)\.py", TEXT))
    assert names == {"room", *re.findall(r"python (\w+)\.py", " ".join(COMMANDS))}
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    assert set(re.search(r'pip install "\.\[(.*)\]"', TEXT)[1].split(",")) <= extras.keys()
