"""`ringstep bench`, `ringstep check` and the demo."""

import contextlib
import json
import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

import matplotlib.image
import pytest

import ringstep
from facts import in_order, mentions
from on_system import SO
from ringstep._cli.bench import Report, Trial, recommend, worker_counts
from ringstep._cli.command import find_env, main

ROOT = Path(__file__).parents[3]
FLAWED = "flawed_envs:Flawed"
PLUGIN = str(Path(ringstep.__file__).parent / "lib" / "ringstep" / f"Pendulum-v1{SO}")
BRIEFLY = ["-n", "2", "--seconds", "0.01"]


@pytest.fixture
def run(capfd, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    return lambda *arguments: (main(arguments), *capfd.readouterr())


@pytest.mark.parametrize(
    "env",
    [
        *([FLAWED, "-k", f"flaw={each}"] for each in ("summary", "numpy", "random")),
        ["CartPole-v1"],
        [PLUGIN],
    ],
)
def test_check_finds_nothing_in_a_clean_env(run, env):
    assert run("check", *env)[:2] == (0, f"{env[0]}: found nothing.\n")


@pytest.mark.parametrize(
    ("flaw", "expected"),
    [
        ("opaque", {"opaque-info": ["info['solver']"]}),
        ("big-array", {"large-info": ["80,008 bytes", "2 values", "'map'"]}),
        ("many-values", {"large-info": ["1,001 values", "'history'"]}),
        ("bounds", {"observation-space": ["['position']", 1.5, "[1]", "[0.0, 1.0]"]}),
        ("nan", {"observation-space": ["nan", "[0]"]}),
        ("dtype", {"observation-space": [in_order("float64", "float32")]}),
        ("shape", {"observation-space": ["shape", "(3,)"], "failure": ["env 0"]}),
        ("file", {"snapshot": ["restore", "step"]}),
        ("unseeded", {"seeding": ["reset"]}),
        ("leak", {"seeding": ["again", "same seed", "step 3"]}),
        ("pid", {"seeding": ["another process"]}),
        ("slow-reset", {"slow-reset": ["reset", "ms"]}),
        ("raise", {"failure": ["the solver diverged"]}),
        ("exit", {"failure": ["code 3"]}),
    ],
)
def test_check_reports_each_flaw_and_no_other(run, flaw, expected):
    status, out, _ = run("check", FLAWED, "-k", f"flaw={flaw}", "--steps", "20", "--json")
    found = {each["check"]: each["message"] for each in json.loads(out)["findings"]}
    assert status == 1
    assert found.keys() == expected.keys()
    for name, facts in expected.items():
        assert mentions(found[name], *facts)


def test_the_module_runs_on_a_factory_in_the_working_directory_and_says_what_to_do():
    command = [sys.executable, "-P", "-m", "ringstep", "check", FLAWED, "-k", "flaw=unseeded"]
    done = subprocess.run(
        command, cwd=ROOT / "tests/python/support/envs", capture_output=True, text=True
    )
    assert done.returncode == 1
    assert done.stdout.startswith("seeding: ")
    assert "self.np_random" in done.stdout
    assert "an env that prints" in done.stderr


def test_check_says_aside_that_an_env_has_no_snapshots(run):
    status, out, err = run("check", FLAWED, "-k", "flaw=unsaved", "--steps", "20")
    assert (status, out) == (0, f"{FLAWED}: found nothing.\n")
    assert mentions(err, "Flawed.ticks", "generator", "cannot be saved")


def test_the_installed_command_is_main():
    scripts = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    assert EntryPoint("ringstep", scripts["ringstep"], "console_scripts").load() is main


def test_a_module_before_an_id_is_left_to_gymnasium():
    for name in ("ale_py:ALE/Pong-v5", "flawed_envs:Registered", "./odd:name.so"):
        assert find_env(name) == name


def test_bench_measures_each_worker_count_beside_sync_and_async(run, tmp_path):
    plot = tmp_path / "rates.png"
    status, out, err = run("bench", FLAWED, *BRIEFLY, "--json", "--plot", str(plot))
    report = json.loads(out)
    results = {each["name"]: each for each in report["results"]}
    ours = {f"ringstep, num_workers={count}" for count in (0, 1, 2)}
    assert status == 0
    assert results.keys() == ours | {"SyncVectorEnv", "AsyncVectorEnv"}
    assert all(each["steps_per_second"] == sorted(each["samples"])[2] for each in results.values())
    assert report["settings"]["num_workers"] in (0, 1, 2)
    assert "Stepping" not in err  # which is no terminal
    assert matplotlib.image.imread(plot).std() > 0


def test_bench_of_a_plugin_has_no_peers(run):
    status, out, _ = run("bench", PLUGIN, *BRIEFLY, "--workers", "1", "-k", "g=3.7")
    assert status == 0
    assert re.search(r"ringstep, num_workers=1 +[\d.]+[kM]? +±\d+% +1x", out)
    assert "Use num_workers=1" in out
    assert "VectorEnv" not in out


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        (["Hopper-v5", "-k", "frame_skip=2"], ["make_vec('ringstep/Hopper-v5', 2, frame_skip=2)"]),
        (["Pendulum-v1", "-k", "render_mode=rgb_array_list"], []),
        (["FrozenLake-v1"], []),
    ],
)
def test_bench_suggests_a_native_env_only_if_it_runs(run, env, expected):
    status, out, _ = run("bench", *env, *BRIEFLY, "--workers", "1", "--json")
    assert status == 0
    assert [each["call"] for each in json.loads(out)["alternatives"]] == expected


def test_bench_prints_the_calls_of_the_native_and_the_hosted_env(run):
    out = run("bench", "CartPole-v1", *BRIEFLY, "--workers", "1")[1]
    calls = re.findall(r"^    (ringstep\.make_vec.*)", out, re.MULTILINE)
    assert ["vector_entry_point" in each for each in calls] == [False, True]
    for call in calls:
        with eval(call) as envs:
            assert envs.reset()[0].shape == (2, 4)


def test_bench_knows_the_default_of_a_built_in_env(run):
    out = run("bench", "ringstep/CartPole-v1", *BRIEFLY, "--workers", "1")[1]
    assert mentions(out, in_order("Use num_workers=1", "default"))
    assert not mentions(out, re.compile(r"default.*\d"))


@pytest.mark.filterwarnings("ignore")
def test_bench_goes_on_when_a_peer_cannot_run_the_env(run):
    status, out, _ = run("bench", FLAWED, *BRIEFLY, "--workers", "1", "-k", "flaw=opaque")
    assert status == 0
    assert re.search(r"AsyncVectorEnv +failed: .*pickle", out)
    assert re.search(r"SyncVectorEnv .* 1x", out)


def timed(name, num_workers, rate):
    return Trial(name, None, num_workers, start_seconds=0, samples=[rate])


def test_the_default_is_recommended_unless_another_count_is_clearly_faster():
    def trials(rate_of_one):
        return [timed("", None, 999), timed("", 1, rate_of_one), timed("", 2, 100)]

    assert recommend(trials(104), default=2).num_workers == 2
    assert recommend(trials(106), default=2).num_workers == 1


def test_bench_says_when_a_peer_wins_and_what_no_workers_costs():
    rates = [("SyncVectorEnv", None, 30), ("a", 0, 20), ("b", 1, 10)]
    text = Report("Env", 1, [timed(*each) for each in rates], 1).text()
    assert mentions(text, "Use num_workers=0", "your process")
    assert mentions(text.splitlines()[-1], "SyncVectorEnv", "faster")


def test_worker_counts_follow_the_cores_and_never_exceed_the_envs():
    assert worker_counts(16, cores=2) == [0, 1, 2, 16]
    assert worker_counts(4096, cores=6) == [0, 1, 2, 4, 6, 48]
    assert worker_counts(3, cores=64) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("arguments", "facts"),
    [
        (["check", "NoSuchEnv-v0"], ["NoSuchEnv"]),
        (["check", "no_such_module:make"], ["no_such_module"]),
        (["bench", "./missing.so"], ["missing.so"]),
        (["bench", FLAWED, *BRIEFLY, "-k", "flaw=exit"], ["WorkerDied"]),
        (["bench", FLAWED, "--plot", "no/such/rates.png"], ["--plot", "directory", "no/such"]),
    ],
)
def test_an_env_that_cannot_be_measured_gives_status_2_and_the_reason(run, arguments, facts):
    status, out, err = run(*arguments)
    assert (status, out) == (2, "")
    assert mentions(err, *facts)


@pytest.mark.parametrize("option", [["-n", "0"], ["--seconds", "nan"], ["-k", "gravity"]])
def test_a_bad_option_is_named(capsys, option):
    with pytest.raises(SystemExit, match="2"):
        main(["bench", "CartPole-v1", *option])
    assert f"argument {option[0]}" in capsys.readouterr().err


def test_plot_without_matplotlib_says_so_before_measuring(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    status, _, err = run("bench", FLAWED, "--plot", "rates.png")
    assert status == 2
    [line] = err.splitlines()
    assert line.startswith("ringstep: ") and mentions(line, "--plot", "pip install matplotlib")


def test_the_demo_prints_six_rates_without_pytorch_or_matplotlib():
    script = (
        "import runpy, sys; sys.modules.update(torch=None, matplotlib=None); "
        "runpy.run_path('examples/demo.py', run_name='__main__')"
    )
    command = [sys.executable, "-c", script, "--seconds", "0.01"]
    out = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert len(re.findall(r"[\d.]+[kMG]? +±\d+% +[\d.]+k?x", out)) == 6


def test_a_terminal_gets_a_progress_bar():
    import termios

    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    command = [sys.executable, "-m", "ringstep", "bench", "CartPole-v1", *BRIEFLY]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
            while more := terminal.read(4096):
                shown += more
    assert process.returncode == 0 and b"25/25" in shown
