"""The programs in examples/native, and plug-ins as Python sees them."""

import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest

import ringstep
from facts import in_order, mentions, naming
from on_system import SO

EXAMPLES = Path(__file__).parents[3] / "examples" / "native"
LIBRARY = Path(ringstep.get_library()).resolve()
BIN = LIBRARY.parents[1] / "bin"
CORRIDOR = LIBRARY.with_name(f"libcorridor{SO}")
# Seed i starts i cells into a corridor of five.
RETURNS = "returns: -5 -4 -3 -2\n"


def run(*command):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout


def compile_corridor(directory, old="", new=""):
    source = (EXAMPLES / "corridor.c").read_text()
    assert old in source
    (directory / "env.c").write_text(source.replace(old, new))
    include = f"-I{ringstep.get_include()}"
    run("cc", "-shared", "-fPIC", include, directory / "env.c", "-o", directory / "libenv.so")
    return directory / "libenv.so"


def test_one_compiler_command_makes_a_plug_in_that_python_loads(tmp_path):
    with ringstep.make_vec(compile_corridor(tmp_path), 2, length=2) as envs:
        assert envs.single_observation_space == gym.spaces.Box(0, 1, (1,))
        assert envs.single_action_space == gym.spaces.Discrete(2)
        assert envs.reset(seed=0)[0].tolist() == [[0], [0.5]]
        obs, rewards, terminated, _, infos = envs.step([1, 1])
        assert (obs.tolist(), rewards.tolist()) == ([[0.5], [1]], [-1, -1])
        assert terminated.tolist() == infos["_outcome"].tolist() == [False, True]
        assert infos["outcome"][1] == "arrived"
        assert envs.get_attr("length") == (2, 2)
        with pytest.raises(ValueError, match=naming("length", "positive integer")):
            envs.set_attr("length", 0)


@pytest.mark.parametrize(
    ("old", "new", "facts"),
    [
        ("RINGSTEP_ENV_ABI_VERSION", "99", ["ABI", in_order("version 99", "version 1")]),
        ("ringstep_env_entry", "entry", ["export", "ringstep_env_entry"]),
        ("return &table", "return NULL", ["table", "null"]),
        (
            ".step = step",
            ".step = NULL",
            ["table", "size", "describe", "create", "reset", "step", "observe"],
        ),
        (".shape = {1}", ".shape = {-1}", ["spec", "observation", "shape", "(-1,)"]),
        (".shape = {1}", ".shape = {1LL << 50}", ["spec", "observation", "shape", 1 << 50]),
        (".rank = 1", ".rank = 17", ["spec", "tensor", "16 axes"]),
        (".rank = 1", ".rank = 1, .low = 2", ["spec", "observation", in_order("bounds", 2, 1)]),
        ("RINGSTEP_FLOAT32", "12", ["spec", "observation", "dtype"]),
        ("RINGSTEP_INT64", "RINGSTEP_FLOAT64", ["spec", "action", "discrete", "float64"]),
        ("sizeof move", "0", ["spec", "size field", "sizeof(ringstep_tensor)"]),
        ("host->action(host, &move);", "", ["spec", "describe", "no action"]),
    ],
)
def test_a_faulty_plug_in_is_refused_with_the_reason(tmp_path, old, new, facts):
    with pytest.raises(ValueError, match=naming(*facts)):
        ringstep.make_vec(compile_corridor(tmp_path, old, new), 2)


def test_a_file_that_is_no_library_is_refused():
    with pytest.raises(ValueError, match=naming("load", "plug-in", "corridor.c")):
        ringstep.make_vec(EXAMPLES / "corridor.c")


@pytest.mark.parametrize("workers", [0, 2])
def test_dict_observations_infos_vector_rewards_and_parameters_reach_python(workers):
    path = LIBRARY.with_name(f"libspring{SO}")
    with ringstep.make_vec(path, 3, num_workers=workers, stiffness=2) as envs:
        line = gym.spaces.Box(-np.inf, np.inf, (1,), np.float64)
        assert envs.single_observation_space == gym.spaces.Dict(position=line, velocity=line)
        assert envs.get_attr("stiffness") == (2, 2, 2)
        stiffness = np.array([[1.0], [2.0], [4.0]])
        envs.set_attr("stiffness", stiffness.ravel().tolist())
        position, velocity = np.full((3, 1), 0.5), np.zeros((3, 1))
        envs.reset(options={"position": 0.5})
        for force in np.random.default_rng(0).uniform(-1, 1, (20, 3, 1)).astype(np.float32):
            obs, rewards, _, _, infos = envs.step(force)
            velocity += (force - stiffness * position) / 8
            position += velocity / 8
            np.testing.assert_allclose(obs["position"], position)
            np.testing.assert_allclose(obs["velocity"], velocity)
            np.testing.assert_allclose(rewards, -abs(np.hstack([position, force])))
            np.testing.assert_allclose(infos["tension"], (stiffness * position).ravel())


def test_python_drives_a_simulator_that_keeps_its_main():
    with ringstep.make_vec([BIN / "example_thermostat", "5"], 3, num_workers=2) as envs:
        workers = [psutil.Process(pid) for pid in envs.worker_pids]
        heating = np.array([[0.0], [1.0], [4.0]])
        envs.reset()
        for steps in range(1, 10):
            np.testing.assert_allclose(envs.step(heating)[0], 5 + 4 * heating * (1 - 0.75**steps))
    assert [worker.is_running() for worker in workers] == [False, False]


def test_a_simulator_started_by_hand_says_what_it_is():
    result = subprocess.run([BIN / "example_thermostat"], text=True, capture_output=True)
    assert result.returncode == 1
    assert mentions(result.stderr, "worker", "command", "pool")


def test_a_c99_program_steps_a_plug_in():
    assert run(BIN / "example_caller", CORRIDOR) == RETURNS


def test_a_cpp_program_uses_eigen_and_actor_threads():
    assert run(BIN / "example_tour", CORRIDOR) == "worst CartPole return: 500\n" + RETURNS


def test_a_program_finds_the_worker_host_however_it_was_started(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(BIN))
    (tmp_path / "link").symlink_to(BIN / "example_tour")
    for name in ("example_tour", "./link"):
        assert run(name, CORRIDOR).endswith(RETURNS)


def test_ctypes_steps_a_plug_in():
    assert run(sys.executable, EXAMPLES / "caller.py", CORRIDOR) == RETURNS


@pytest.mark.heavy
def test_a_rust_program_steps_a_plug_in(tmp_path):
    link = [f"-L{LIBRARY.parent}", f"-Clink-arg=-Wl,-rpath,{LIBRARY.parent}"]
    run("rustc", "--edition=2021", EXAMPLES / "caller.rs", *link, "--out-dir", tmp_path)
    assert run(tmp_path / "caller", CORRIDOR) == RETURNS


@pytest.mark.parametrize(
    ("env", "error"), [("HalfCheetah-v5", 0), ("ringstep/HalfCheetah-v5", 1e-6)]
)
def test_a_c_program_steps_half_cheetah_as_gymnasium_does(env, error):
    rows = run(BIN / "example_half_cheetah", sys.executable, env).splitlines()[1:]
    reference = gym.make_vec("HalfCheetah-v5", 2, vectorization_mode="sync")
    reference.reset(seed=7)
    for _ in range(20):
        obs, rewards, _, _, infos = reference.step(np.full((2, 6), 0.5, np.float32))
    expected = np.stack([[0, 1], obs[:, 0], rewards, infos["x_position"]], axis=1)
    np.testing.assert_allclose(np.loadtxt(rows), expected, rtol=0, atol=error)


@pytest.mark.parametrize("env", ["ringstep/CartPole-v1", CORRIDOR], ids=["batched", "one by one"])
def test_a_million_native_envs_step_in_under_a_kibibyte_each(env):
    count = 1_000_000
    before = psutil.Process().memory_info().rss
    with ringstep.make_vec(env, count, num_workers=2) as envs:
        envs.reset(seed=0)
        for _ in range(3):
            obs, *_ = envs.step(np.ones(count, np.int64))
        used = sum(psutil.Process(pid).memory_info().rss for pid in [None, *envs.worker_pids])
    assert used - before < 1024 * count
    for index in (0, count // 2 + 1, count - 4):
        with ringstep.make_vec(env, num_workers=0) as alone:
            alone.reset(seed=index)
            assert [alone.step([1])[0][0].tolist() for _ in range(3)][-1] == obs[index].tolist()
