"""The Python programs of 74fad9d's manual, and what it promised that signatures cannot show.

python/ has the programs as the manual printed them, with shorter training, and with whatever a page
left to its reader. Those that need Ray, TorchRL, skrl, JAX or a story's own packages are left out.
"""

import contextlib
import copy
import functools
import os
import pickle
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import Obedient, Solo

import ringstep

HERE = Path(__file__).parent
PROGRAMS = HERE / "python"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")


def python(program, *words):
    command = [sys.executable, PROGRAMS / program, *words]
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout


@pytest.fixture
def run(monkeypatch):
    """Runs a program in this process, which spares it the imports, and gives its variables."""
    monkeypatch.syspath_prepend(PROGRAMS / "examples")
    with contextlib.ExitStack() as stack:

        def run(program, *words):
            path, names = PROGRAMS / program, {"__name__": "__main__"}
            monkeypatch.setattr(sys, "argv", [str(path), *words])
            exec(compile(path.read_text("utf-8"), path, "exec"), names)
            for name in names.keys() & {
                "envs",
                "venv",
                "env",
                "other",
                "ants",
                "pool",
                "corridors",
            }:
                if hasattr(names[name], "close"):
                    stack.callback(names[name].close)
            return names

        yield run


def sync(name, count, seed=0):
    envs = gym.make_vec(name, count, "sync")
    return envs, envs.reset(seed=seed)[0]


@pytest.mark.parametrize(
    ("program", "printed"),
    [
        ("first.py", "(16, 4) (16,)\n"),
        ("own.py", "16 episodes of 100 steps\n-10.0\n"),
        ("choose.py", "the same start: True\n"),
        (
            "crash.py",
            "truncated: [False False  True  True]\nrestarted: [False False  True  True]\n",
        ),
        ("checkpoint.py", "the same future: True\n"),
    ],
)
def test_the_tutorial_prints_what_it_shows(program, printed):
    assert python(f"tutorial/{program}") == printed


def test_the_tutorials_env_passes_the_check():
    command = [sys.executable, "-m", "ringstep", "check", "room:Room"]
    printed = subprocess.check_output(command, text=True, cwd=PROGRAMS / "tutorial")
    assert printed == "room:Room: found nothing.\n"


def test_the_tutorial_trains_and_films(run):
    names = run("tutorial/train.py")
    assert names["model"].num_timesteps == 2048 and names["mean_return"] >= 8
    run("tutorial/watch.py")
    assert Path("videos/rl-video-episode-0.mp4").stat().st_size > 0


def test_the_readme_counts_episodes():
    # A random CartPole episode lasts about 22 steps.
    assert 500 < int(python("guides/readme_drop_in.py").removesuffix(" episodes\n")) < 900


def test_the_readme_opens_sb3s_class(run):
    venv = run("guides/readme_sb3.py")["venv"]
    venv.seed(0)
    assert_array_equal(venv.reset(), sync("CartPole-v1", 16)[1])


def test_migration_and_troubleshooting(run):
    assert run("guides/migration.py")["rewards"].tolist() == [1] * 8
    assert_array_equal(run("guides/troubleshooting.py")["obs"], sync("CartPole-v1", 2)[1])


def test_first_ready_sends_what_it_received(run):
    assert 8_000 <= run("guides/first_ready.py")["envs"].stats()["steps"] <= 16_000


def test_hosted_passes_its_keyword_to_atari(run):
    assert run("guides/hosted.py")["obs"].shape == (4, 2, 84, 84)


def test_native_envs_have_parameters_and_infos(run):
    names = run("guides/native_envs.py")
    assert names["envs"].get_attr("gravity") == (3.7,) * 4096
    assert isinstance(names["env"].unwrapped, ringstep.NativeEnv)
    assert names["env"].get_wrapper_attr("g") == 1.62 and names["pool"].num_workers == 1
    assert names["speeds"].shape == (16,)


def test_pettingzoo_steps_every_agent(run):
    names = run("guides/agents.py")
    assert names["observations"]["agent_0"].shape == (16, 18)
    assert len(names["batch"].rewards["agent_2"]) == len(names["ids"]) >= 8


def test_processes_packs_envs_and_edits_a_model(run):
    names = run("guides/processes.py")
    pids = names["pids"]
    assert pids[0] == pids[1] != pids[2] == pids[3] and os.getpid() not in pids
    assert names["envs"].apply(lambda env: env.unwrapped.model.opt.gravity[2]) == [-3.7, -9.81]


def test_reliability_steps_if_nothing_is_pending(run):
    names = run("guides/reliability.py")
    assert_array_equal(names["result"][0], sync("HalfCheetah-v5", 16)[0].step(names["actions"])[0])


def test_semantics_masks_parks_and_converts(run):
    names = run("guides/semantics_next_step.py")
    assert_array_equal(names["rewards"], names["valid"])  # CartPole pays 1 for each real step.
    names = run("guides/semantics_disabled.py")
    assert names["done"].all()
    assert_array_equal(names["env"].reset(seed=0)[0], sync("CartPole-v1", 1)[1][0])


def test_snapshots_saves_and_branches(run):
    names = run("guides/snapshots_branch.py")
    reference, first = sync("Pendulum-v1", 8)
    assert_array_equal(names["obs"], first)
    futures = names["futures"]
    assert_array_equal(futures.observations[0], reference.reset(seed=[4] * 8)[0])
    assert_array_equal(futures.rewards, [reference.step(each)[1] for each in names["torques"]])


def test_snapshots_replays_and_rolls_out_a_policy(run):
    result = run("guides/snapshots_rollouts.py")["result"]
    reference, _ = sync("Pendulum-v1", 8)
    expected = [reference.step(np.zeros((8, 1)))[0] for _ in range(100)][-1:]
    for _ in range(100):
        expected.append(reference.step(-expected[-1][:, 2:])[0])
    assert_array_equal(result.observations, expected)
    assert_array_equal(result.actions, -result.observations[:-1, :, 2:])
    assert result.truncated[-1].all() and not result.terminated.any() and result.infos is None


def test_snapshots_saves_a_registered_object(run):
    simulator = run("guides/snapshots_register.py")["Simulator"]

    def make():
        env = gym.make("CartPole-v1")
        env.unwrapped.simulator = simulator()
        return env

    with ringstep.make_vec(make, 1) as envs:
        envs.reset(seed=0)
        advance = functools.partial(envs.apply, lambda env: env.unwrapped.simulator.advance())
        assert advance() == [1]
        saved = envs.snapshot()
        assert (advance(), advance()) == ([2], [3])
        envs.restore(saved)
        assert advance() == [2]


def test_writing_envs_opens_and_saves_the_released_plug_in(run):
    cc, examples = ["cc", "-std=c99", f"-I{HERE}/include"], HERE / "examples"
    library = Path(ringstep.get_library())
    for words in (
        [examples / "corridor.c", "-shared", "-fPIC", "-o", "libcorridor.so"],
        [examples / "thermostat.c", library, f"-Wl,-rpath,{library.parent}", "-o", "thermostat"],
    ):
        subprocess.run([*cc, *words], check=True)
    names = run("guides/writing_envs.py")
    assert names["envs"].reset(seed=0)[0].tolist() == [[5]] * 8
    corridors = names["corridors"]
    first, _ = corridors.reset(seed=0)
    saved = corridors.snapshot()
    corridors.set_attr("length", 9)
    corridors.step([1] * 8)
    assert_array_equal(corridors.restore(saved)[0], first)
    assert corridors.get_attr("length") == (5,) * 8


def test_trainers_opens_tianshous_class(run):
    from tianshou.env import DummyVectorEnv

    from ringstep.tianshou import as_tianshou

    envs = run("guides/trainers_tianshou.py")["envs"]
    with as_tianshou(ringstep.make_vec("ringstep/CartPole-v1", 16)) as native:
        for each in envs, native:
            reference = DummyVectorEnv([lambda: gym.make("CartPole-v1")] * 16)
            reference.seed(0)
            each.seed(0)
            assert_array_equal(each.reset()[0], reference.reset()[0])
            pushes = np.ones(16, int)
            np.testing.assert_allclose(each.step(pushes)[0], reference.step(pushes)[0], 1e-6)


def test_trainers_masks_actions(run):
    # The env raises for an action that its mask forbids.
    assert run("guides/trainers_maskable.py")["model"].num_timesteps == 512


@pytest.mark.parametrize("wait_num", [None, 4])
def test_tianshou_trains(run, wait_num):
    import with_tianshou as example

    with example.TianshouVectorEnv([lambda: gym.make("CartPole-v1")] * 8, wait_num) as envs:
        agent = example.make_agent(envs, 0)
        before = copy.deepcopy(next(agent.parameters()))
        example.train(envs, agent, steps=128)
    assert not next(agent.parameters()).equal(before)


def test_the_planner_swings_the_pendulum_up(run):
    angles = run("examples/plan_pendulum.py")["angles"]
    assert abs(angles[0]) > 170 and abs(angles[-1]) < 10 and Path("pendulum.png").exists()


def test_a_resumed_ppo_run_ends_with_the_same_weights(run, capsys):
    program = "examples/resume_ppo.py"
    run(program, "--checkpoint=broken", "--steps=512", "--workers=0")
    run(program, "--checkpoint=unbroken", "--steps=1536", "--workers=0")
    unbroken = capsys.readouterr().out.splitlines()[-3:]
    resumed = python(program, "--checkpoint=broken", "--steps=1536", "--workers=2").splitlines()
    assert resumed == unbroken and len({line.split()[-1] for line in resumed}) == 3


def test_half_batches_gives_the_episodes_of_lock_step(run):
    names = run("examples/half_batches.py")
    (reference, observations), running, returns = sync("CartPole-v1", 16), np.zeros(16), []
    for _ in range(500):
        actions = names["lean_into_the_fall"](observations)
        observations, rewards, terminated, truncated, _ = reference.step(actions)
        running += rewards
        returns += running[terminated | truncated].tolist()
        running[terminated | truncated] = 0
    assert sorted(names["episodes"]) == sorted(returns)


def test_one_policy_trains_for_all_agents(run):
    names = run("examples/shared_policy.py", "1200")
    assert names["model"].num_timesteps == 1200 and len(names["returns"]) == 3
    assert all((each < 0).all() for each in names["returns"].values())


def test_a_callback_sets_a_flag(run, capsys):
    run("examples/flag_from_a_callback.py")
    assert capsys.readouterr().out.endswith("the pool steps on\n")


def test_the_one_file_ppo_collects_as_on_gymnasiums_class(run, capsys):
    for way in "sync", "lock-step", "overlap":
        run("examples/overlapped_ppo.py", "--updates=1", f"--collect={way}")
    expected, lock_step, overlap = re.findall(r"mean reward (\S+),", capsys.readouterr().out)
    assert lock_step == expected and -10 < float(overlap) < 0


@pytest.mark.parametrize(
    ("name", "env"),
    [
        ("ringstep:ShmVectorEnv", Obedient),
        ("ringstep:AsyncVectorEnv", Obedient),
        ("ringstep.sb3:ShmVecEnv", Obedient),
        ("ringstep.tianshou:TianshouVectorEnv", Obedient),
        ("ringstep.pettingzoo:ParallelVectorEnv", Solo),
    ],
)
def test_each_class_takes_the_new_pool_options(name, env, tmp_path):
    options = {"close_timeout": 60, "initializer": (tmp_path / "began").touch, "wait": "sleep"}
    with pkgutil.resolve_name(name)([env], num_workers=1, **options):
        assert (tmp_path / "began").exists()


@pytest.mark.parametrize("wait", ["adaptive", "spin", "sleep"])
def test_make_vec_takes_the_new_pool_options_in_vector_kwargs(wait, tmp_path):
    options = {"close_timeout": None, "initializer": (tmp_path / "began").touch, "wait": wait}
    with ringstep.make_vec(Obedient, num_workers=1, vector_kwargs=options) as envs:
        assert (tmp_path / "began").exists() and envs.get_attr("keywords") == ({},)


def test_the_drop_ins_have_a_process_for_each_env_and_copy_infos():
    from ringstep.sb3 import SubprocVecEnv

    with ringstep.make_vec(Obedient, 3, vectorization_mode="async") as envs:
        assert isinstance(envs, ringstep.AsyncVectorEnv) and len(set(envs.worker_pids)) == 3
        assert envs.reset(options={"object": True})[1]["object"][0] == Path("here")
    with SubprocVecEnv([Obedient] * 3, "fork") as venv:
        venv.set_options({"object": True})
        venv.reset()
        assert len(set(venv.worker_pids)) == 3 and venv.reset_infos[0]["object"] == Path("here")


@pytest.mark.parametrize("name", ["CartPole-v1", "ringstep/CartPole-v1"])
def test_restore_gives_the_states_to_the_envs_that_the_manual_names(name):
    with (
        ringstep.make_vec(name, 3, num_workers=0) as envs,
        ringstep.make_vec(name, 2, num_workers=0) as smaller,
    ):
        first, _ = envs.reset(seed=0)
        one, two, every = envs.snapshot([1]), envs.snapshot([2, 0]), envs.snapshot()
        assert (two.env_ids, len(two)) == ([2, 0], 2)
        assert_array_equal(envs.restore(one, env_ids=[0, 1, 2])[0], first[[1, 1, 1]])
        assert_array_equal(envs.restore(two)[0], first)
        assert_array_equal(envs.restore(two, [0, 1])[0], first[[2, 0, 2]])
        assert_array_equal(envs.restore(pickle.loads(pickle.dumps(every)))[0], first)
        assert_array_equal(smaller.restore(two)[0], first[[2, 0]])


def test_a_rollout_has_final_observations_and_infos():
    from ringstep.sb3 import as_sb3

    options = {"max_episode_steps": 2, "autoreset_mode": "SameStep", "num_workers": 0}
    with ringstep.make_vec("CartPole-v1", 2, **options) as envs:
        pushes = np.ones((3, 2), int)
        for view in envs, as_sb3(envs):
            view.reset()
            saved = view.snapshot()
            result = view.rollout(pushes, infos=True)
            assert result.truncated.tolist() == [[False] * 2, [True] * 2, [False] * 2]
            assert sorted(result.final_observations) == [(1, 0), (1, 1)] and len(result.infos) == 3
            view.restore(saved)
            assert_array_equal([view.step(each)[0] for each in pushes], result.observations[1:])


def test_a_copy_of_a_native_env_has_its_state():
    with ringstep.NativeEnv("ringstep/CartPole-v1") as env:
        env.reset(seed=0)
        env.gravity = 3.7
        with copy.deepcopy(env) as copied, pickle.loads(pickle.dumps(env)) as pickled:
            expected = env.step(1)[0]
            for each in copied, pickled:
                assert each.gravity == 3.7
                assert_array_equal(each.step(1)[0], expected)
