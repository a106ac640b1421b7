"""The manual's Python runs as printed, and its links lead somewhere."""

import inspect
import os
import re
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import ringstep
from on_system import BUILD, EXE, SO
from ringstep import sb3

ROOT = Path(__file__).parents[3]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def snippets(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def run(*code, **names):
    names |= {"np": np, "ringstep": ringstep}
    for each in code:
        exec(each, names)
    return names


def test_the_readme_counts_episodes(capsys):
    [example, training] = snippets("README.md")
    # A random CartPole episode lasts about 22 steps.
    assert 500 < run(example, __name__="__main__")["episodes"] < 900
    assert capsys.readouterr().out.endswith(" episodes\n")
    with run(training)["venv"] as venv:
        assert isinstance(venv, sb3.ShmVecEnv)
        assert venv.reset().shape == (16, 4)


def test_semantics_parks_and_converts():
    names = run(*snippets("docs/semantics.md"))
    with names["envs"]:
        assert names["done"].all()
        assert names["env"].reset(seed=0)[0].shape == (4,)


def test_first_ready_sends_what_it_received():
    names = run(*snippets("docs/first-ready.md"))
    assert 8_000 <= names["envs"].stats()["steps"] <= 16_000


def test_processes_changes_a_model_in_its_worker():
    with ringstep.make_vec("Hopper-v5", 2, num_workers=1) as envs:
        run(*snippets("docs/processes.md"), envs=envs)
        assert envs.apply(lambda env: env.unwrapped.model.opt.gravity[2]) == [-3.7, -9.81]


def test_the_native_and_restart_examples_open_their_envs():
    names = run(*snippets("docs/native-envs.md"))
    with names["envs"] as envs, names["ants"]:
        assert envs.get_attr("gravity") == (3.7,) * 4096
        assert names["speeds"].shape == (16,)
    [resume, restart] = snippets("docs/reliability.md")
    with run(restart)["envs"] as envs:
        assert envs.reset(seed=0)[0].shape == (16, 17)
        names = {"envs": envs, "actions": np.zeros((16, 6)), "gymnasium": gymnasium}
        assert run(resume, **names)["result"][0].shape == (16, 17)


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


def test_snapshots_saves_branches_and_rolls_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [first, *rest] = snippets("docs/snapshots.md")
    names = run(first)
    with names["envs"], names["other"]:
        assert (names["futures"].observations[0] == names["obs"][4]).all()
    names = run(*rest, Simulator=type("Simulator", (), {}))
    with names["envs"]:
        assert (names["result"].actions == -names["result"].observations[:-1, :, 2:]).all()


def test_pettingzoo_steps_every_agent():
    names = run(snippets("docs/pettingzoo.md")[0])
    assert names["observations"]["agent_0"].shape == (16, 18)


@pytest.mark.parametrize(
    "function",
    [
        ringstep.make_vec,
        ringstep.run_episodes,
        ringstep.AsyncVectorEnv,
        sb3.SubprocVecEnv,
        sb3.ShmVecEnv,
        sb3.as_sb3,
    ],
    ids=lambda function: function.__name__,
)
def test_the_reference_has_the_real_signature(function):
    text = "".join(snippets("docs/api.md"))
    [printed] = re.findall(rf"^{function.__name__}(\([^()]*\))$", text, re.MULTILINE)
    documented = run(f"def f{printed}: ...")["f"]

    def shape(each):
        parameters = inspect.signature(each).parameters.values()
        return [(p.kind, p.kind == p.VAR_KEYWORD or p.name) for p in parameters]

    assert shape(documented) == shape(function)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
