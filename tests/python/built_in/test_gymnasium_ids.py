"""The built-in envs through gym.make and gym.make_vec."""

import copy
import os
import pickle
import subprocess
import sys

import gymnasium as gym
import numpy as np
import psutil
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_allclose, assert_array_equal

import ringstep
from facts import naming
from on_system import BUILD, SIGKILL, SO

IDS = sorted(name for name in gym.registry if name.startswith("ringstep/"))
TWINS = [name for name in IDS if name.removeprefix("ringstep/") in gym.registry]


def play(env, steps, seed=None):
    """Does not stop at an episode's end. Each row has the observation, reward and flags."""
    if seed is not None:
        env.reset(seed=seed)
    env.action_space.seed(0)
    results = [env.step(env.action_space.sample()) for _ in range(steps)]
    return np.array([np.hstack([*map(np.ravel, each[:4])]) for each in results])


def test_every_built_in_env_has_an_id():
    plug_ins = (BUILD / "lib" / "ringstep").glob(f"*{SO}")
    assert [f"ringstep/{name}" for name in sorted(path.stem for path in plug_ins)] == IDS


def test_the_module_in_the_id_is_all_that_a_script_needs():
    code = "import gymnasium as gym; print(gym.make('ringstep:ringstep/Pendulum-v1').reset(seed=0))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == str(gym.make("Pendulum-v1").reset(seed=0))


@pytest.mark.filterwarnings("error", "ignore:.*(infinity|symmetric and normalized)")
@pytest.mark.parametrize("name", IDS)
def test_it_passes_check_env(name):
    with gym.make(name) as env:  # test_rendering.py has the check of MuJoCo's frames.
        check_env(env.unwrapped, skip_render_check=name.endswith("-v5"))


@pytest.mark.filterwarnings("ignore:.*already returned terminated")
@pytest.mark.parametrize("name", TWINS)
def test_it_is_gymnasiums_env_of_that_name(name):
    with gym.make(name) as ours, gym.make(name.removeprefix("ringstep/")) as theirs:
        for part in ("max_episode_steps", "reward_threshold"):
            assert getattr(ours.spec, part) == getattr(theirs.spec, part)
        assert ours.metadata["render_fps"] == theirs.metadata["render_fps"]
        assert ours.observation_space == theirs.observation_space
        assert ours.action_space == theirs.action_space
        assert_allclose(play(ours, 10, seed=1), play(theirs, 10, seed=1), atol=1e-4)


def test_it_steps_on_past_the_end_of_an_episode():
    with gym.make("ringstep/Hopper-v5") as ours, gym.make("Hopper-v5") as theirs:
        results = play(ours, 60, seed=0)
        assert results[:40, -2].any()
        assert_allclose(results, play(theirs, 60, seed=0), atol=1e-5)


@pytest.mark.parametrize(("given", "limit"), [(None, 200), (7, 7), (300, 300), (-1, None)])
def test_the_time_limit_is_the_wrappers_alone(given, limit):
    with gym.make("ringstep/Pendulum-v1", max_episode_steps=given) as env:
        ends = play(env, 400, seed=0)[:, -1].nonzero()[0] + 1
    assert next(iter(ends), None) == limit


def test_parameters_are_attributes():
    with gym.make("ringstep/CartPole-v1") as ours, gym.make("CartPole-v1") as theirs:
        for env in (ours, theirs):
            env.reset(seed=0)
            env.unwrapped.gravity = 3.7
            env.set_wrapper_attr("force_mag", 2.0)
            env.unwrapped.state = np.array([0.1, 0, -0.1, 0])
            env.unwrapped.note = "mine"
        assert ours.get_wrapper_attr("gravity") == 3.7 and ours.unwrapped.note == "mine"
        assert not hasattr(ours.unwrapped, "gravty")
        assert_allclose(play(ours, 5), play(theirs, 5), atol=1e-6)
        with pytest.raises(ValueError, match=naming("length", "above 0")):
            ours.unwrapped.length = -1


def test_a_change_that_cannot_reach_the_env_is_refused():
    with gym.make("ringstep/CartPole-v1") as env:
        env.reset(seed=0)
        with pytest.raises(ValueError, match=naming("generator", "reset(seed=")):
            env.np_random = np.random.default_rng(0)
        env.unwrapped.state[0] = 1
        with pytest.raises(RuntimeError, match=naming("envs[0].state", "changed", "apply()")):
            env.step(0)
        env.unwrapped.state += 1
        assert env.step(0)[0][0] > 0.9


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize(
    ("name", "parameter"), [("Acrobot-v1", "dt"), ("Ant-v5", "_healthy_reward")]
)
def test_a_copy_has_the_whole_state(clone, name, parameter):
    with gym.make(f"ringstep/{name}", max_episode_steps=8) as env:
        setattr(env.unwrapped, parameter, 0.05)
        with clone(env) as early:
            assert_array_equal(play(early, 5, seed=0), play(env, 5, seed=0))
        with clone(env) as twin:
            assert_array_equal(play(twin, 5), play(env, 5))
            assert_array_equal(twin.reset()[0], env.reset()[0])


def test_misuse_is_named():
    with pytest.raises(ValueError, match="gravty"):
        gym.make("ringstep/CartPole-v1", gravty=1)
    with pytest.raises(TypeError, match=naming("built-in id", "plug-in", "'CartPole-v1'")):
        ringstep.NativeEnv("CartPole-v1")
    with ringstep.NativeEnv("ringstep/CartPole-v1") as env, pytest.raises(gym.error.ResetNeeded):
        env.step(0)
    with pytest.raises(gym.error.ClosedEnvironmentError):
        env.reset()


def test_it_starts_no_process():
    before = psutil.Process().children()
    with gym.make("ringstep/HalfCheetah-v5"):
        assert set(psutil.Process().children()) <= set(before)


PENDULUM = "ringstep/Pendulum-v1"
POOLS = {
    "gym": lambda **more: gym.make_vec(f"ringstep:{PENDULUM}", 3, **more),
    "module in the id": lambda **more: ringstep.make_vec(f"ringstep:{PENDULUM}", 3, **more),
    "spec": lambda **more: ringstep.make_vec(gym.spec(PENDULUM), 3, **more),
    "entry point": lambda **more: ringstep.make_vec(PENDULUM, 3, "vector_entry_point", **more),
    "id": lambda **more: ringstep.make_vec(PENDULUM, 3, **more),
}


@pytest.mark.parametrize("make", POOLS.values(), ids=POOLS)
def test_a_vector_env_of_the_id_is_a_native_pool_and_its_spec_makes_it_again(make):
    theirs = gym.make_vec("Pendulum-v1", 3, g=3.0, max_episode_steps=6)
    expected = play(theirs, 20, seed=0)
    with make(g=3.0, max_episode_steps=6, num_workers=2) as envs:
        with ringstep.make_vec(envs.spec) as again:
            for each in (envs, again):
                assert type(each) is ringstep.ShmVectorEnv and each.num_workers == 2
                with pytest.raises(TypeError, match=naming("native env", "Python object")):
                    each.apply(id)
                assert_allclose(play(each, 20, seed=0), expected, atol=1e-5)
        again = gym.make_vec(envs.spec)
        assert_allclose(play(again, 20, seed=0), expected, atol=1e-5)
        again.close()


def test_a_snapshot_fits_the_pool_of_either_make_vec():
    with gym.make_vec(PENDULUM, 2) as first, ringstep.make_vec(PENDULUM, 2) as second:
        observations, _ = first.reset(seed=0)
        assert_array_equal(second.restore(first.snapshot())[0], observations)


def test_a_spec_without_a_limit_gives_a_pool_without_one():
    with ringstep.make_vec(gym.make(PENDULUM, max_episode_steps=-1).spec) as envs:
        assert not play(envs, 300, seed=0)[:, -1].any()


@pytest.mark.parametrize("name", [name for name in IDS if "Probe" not in name])
def test_the_registered_limit_is_the_plug_ins(name):
    limit = gym.spec(name).max_episode_steps
    with ringstep.make_vec(name, num_workers=0, autoreset_mode="Disabled") as envs:
        for lasting in {"x_threshold", "theta_threshold_radians", "max_distance"}:
            if envs.as_single(0).has_wrapper_attr(lasting):
                envs.set_attr(lasting, 1e9)
        if envs.as_single(0).has_wrapper_attr("_terminate_when_unhealthy"):
            envs.set_attr("_terminate_when_unhealthy", False)
        envs.reset(seed=0)
        result = envs.rollout(np.zeros((limit, *envs.action_space.shape), envs.action_space.dtype))
        assert result.truncated[:, 0].nonzero()[0].tolist() == [limit - 1]


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_gymnasiums_own_vector_envs_take_it(mode):
    ours, theirs = gym.make_vec(PENDULUM, 2, mode), gym.make_vec("Pendulum-v1", 2, "sync")
    assert_allclose(play(ours, 20, seed=0), play(theirs, 20, seed=0), atol=1e-5)
    ours.close()


@pytest.mark.parametrize("cls", [ringstep.ShmVectorEnv, ringstep.AsyncVectorEnv])
def test_a_pool_that_steps_it_through_python_says_once_what_to_call(cls):
    with pytest.warns(UserWarning) as caught:
        envs = cls([lambda: gym.make(PENDULUM)] * 3, num_workers=3, max_restarts=1)
        with envs:
            envs.reset()
            os.kill(envs.worker_pids[0], SIGKILL)
            assert envs.step(envs.action_space.sample())[3][0]
    [warning] = caught
    assert f"ringstep.make_vec({PENDULUM!r}, num_envs)" in str(warning.message)
    assert warning.filename == __file__


@pytest.mark.filterwarnings("error", "ignore:these are native envs")
@pytest.mark.parametrize("cls", [ringstep.ShmVectorEnv, ringstep.AsyncVectorEnv])
def test_it_runs_inside_wrappers_in_workers_and_is_saved(cls):
    def factory():
        return gym.wrappers.TimeAwareObservation(gym.make(PENDULUM, max_episode_steps=9))

    with cls([factory] * 3) as envs, cls([factory] * 3) as other:
        theirs = gym.vector.SyncVectorEnv([factory] * 3)
        assert_array_equal(play(envs, 12, seed=0), play(theirs, 12, seed=0))
        other.restore(envs.snapshot())
        assert_array_equal(play(other, 20), play(theirs, 20))


def test_a_stored_spec_opens():
    text = gym.make(PENDULUM, g=3.0).spec.to_json()
    assert '"ringstep:NativeEnv"' in text and '"ringstep:make_vec"' in text
    with gym.make(EnvSpec.from_json(text)) as env:
        assert env.unwrapped.g == 3.0


def test_a_plug_in_can_be_registered(monkeypatch):
    keywords = {"env": str(BUILD / "lib" / f"libcorridor{SO}"), "length": 5}
    spec = EnvSpec(
        "Corridor-v0", "ringstep:NativeEnv", vector_entry_point="ringstep:make_vec", kwargs=keywords
    )
    monkeypatch.setitem(gym.registry, spec.id, spec)
    with gym.make(spec.id) as env:
        assert env.unwrapped.length == 5
    for make in (gym.make_vec, ringstep.make_vec):
        with make(spec.id, 2) as envs:
            assert envs.get_attr("length") == (5, 5)
