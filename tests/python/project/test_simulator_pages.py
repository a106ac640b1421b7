"""The examples on the pages about other simulators run as printed."""

import os
import re
import shutil

import pytest

from manual import ROOT, run, snippets
from on_system import BUILD, EXE, SO


@pytest.mark.heavy
def test_hosted_passes_its_keyword_to_atari():
    names = run(*snippets("docs/hosted.md"))
    with names["envs"]:
        assert names["obs"].shape == (4, 2, 84, 84)


def test_writing_envs_opens_a_plug_in_and_a_program(tmp_path, monkeypatch):
    shutil.copy(BUILD / "lib" / f"libcorridor{SO}", tmp_path)
    shutil.copy(BUILD / "bin" / f"example_thermostat{EXE}", tmp_path / f"thermostat{EXE}")
    monkeypatch.setenv("PATH", str(BUILD / "bin"), os.pathsep)  # Windows looks there for the DLL.
    monkeypatch.chdir(tmp_path)
    [plug_in, program] = snippets("docs/writing-envs.md")
    with run(plug_in.replace(".so", SO))["envs"] as envs:
        assert envs.get_attr("length") == (5,) * 8
    with run(program)["envs"] as envs:
        assert envs.reset(seed=0)[0].tolist() == [[5]] * 8


def test_writing_envs_quotes_the_table_of_the_plug_in_that_it_opens():
    page = (ROOT / "docs/writing-envs.md").read_text("utf-8")
    [table] = re.findall(r"```c\n(.*?)```", page, re.DOTALL)
    assert table in (ROOT / "examples/native/corridor.c").read_text("utf-8")
