"""The manual's Python runs as printed, and its links lead somewhere."""

import ast
import re
import subprocess
import sys

import pytest

from manual import ROOT, run, snippets
from ringstep import sb3

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
REFERENCE = (ROOT / "docs/api.md").read_text("utf-8")


def test_the_readme_counts_episodes(capsys):
    [example, training] = snippets("README.md")
    # A random CartPole episode lasts about 22 steps.
    assert 500 < run(example, __name__="__main__")["episodes"] < 900
    assert capsys.readouterr().out.endswith(" episodes\n")
    with run(training)["venv"] as venv:
        assert isinstance(venv, sb3.ShmVecEnv)
        assert venv.reset().shape == (16, 4)


def test_the_native_examples_open_their_envs():
    names = run(*snippets("docs/native-envs.md"))
    with names["envs"] as envs, names["ants"], names["env"] as env, names["pool"] as pool:
        assert env.get_wrapper_attr("g") == 1.62 and pool.num_workers == 1
        assert envs.get_attr("gravity") == (3.7,) * 4096
        assert names["speeds"].shape == (16,)


def test_pettingzoo_steps_every_agent():
    names = run(*snippets("docs/pettingzoo.md")[:2])
    assert len(names["batch"].rewards["agent_0"]) >= 8
    assert names["observations"]["agent_0"].shape == (16, 18)


@pytest.mark.parametrize("module", ["", ".sb3", ".pettingzoo", ".ray", ".tianshou"])
def test_the_reference_has_every_public_name(module):
    source = (ROOT / f"bindings/python/ringstep/{module[1:] or '_api/public'}.py").read_text()
    names = set(ast.literal_eval(re.search(r"__all__ = (\[.*?\])", source, re.DOTALL)[1]))
    listed = re.findall(rf"^::: ringstep{module}\.(\w+)$", REFERENCE, re.MULTILINE)
    assert set(listed) == names - {"__version__"}


@pytest.mark.heavy
def test_the_site_builds_strictly_with_the_docstrings_and_the_examples(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    def text_of(page):
        return re.sub(r"<[^>]*>", "", (tmp_path / page).read_text("utf-8"))

    reference = text_of("api.html")
    assert "num_envs=1," in reference and "set_autoreset(" in reference
    assert "How many dead or overdue workers" in reference and ":::" not in reference
    assert "def lean_into_the_fall" in text_of("examples/half_batches.py.html")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
