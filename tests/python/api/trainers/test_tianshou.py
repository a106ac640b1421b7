"""ringstep.tianshou against Tianshou's own vector envs, collectors and trainer."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest

import ringstep
from compare import assert_same
from facts import in_order, naming
from gated_envs import Gated
from manual import run
from sample_envs import Counting, Opaque
from trainer_examples import (
    assert_real_transitions,
    names_of,
    one_torch_thread,
    returns_before_and_after,
    snippet_with,
)

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.extra,
    pytest.mark.filterwarnings("ignore:Using async setting"),
]

EXAMPLE = "with_tianshou.py"
# A random CartPole episode lasts about 22 steps, so with this limit episodes end in both ways.
CARTPOLES = [partial(gym.make, "CartPole-v1", max_episode_steps=14)] * 4


@pytest.fixture(scope="module")
def ts():
    """The example's names, and a few more."""
    from tianshou.env import DummyVectorEnv, VectorEnvNormObs

    from ringstep.tianshou import as_tianshou

    more = {each.__name__: each for each in (DummyVectorEnv, VectorEnvNormObs, as_tianshou)}
    with one_torch_thread():
        yield names_of(EXAMPLE, **more)


@pytest.mark.trainers
@pytest.mark.parametrize("flags", [[], ["--async"]], ids=["lock-step", "async"])
def test_the_example_learns(flags, tmp_path):
    before, after = returns_before_and_after(EXAMPLE, tmp_path, *flags)
    assert before < 30 and after > 80


def weights(agent):
    return [each.tolist() for each in agent.policy.parameters()]


def trained(ts, envs):
    agent = ts.make_agent(envs, seed=0)
    before = weights(agent)
    ts.train(envs, agent, steps=320)
    envs.close()
    assert weights(agent) != before
    return weights(agent)


@pytest.mark.parametrize("kind", ["Python", "native", "normalized"])
def test_training_ends_with_the_weights_of_dummy_vector_env(ts, kind):
    wrap = ts.VectorEnvNormObs if kind == "normalized" else lambda envs: envs
    if kind == "native":
        ours = ts.as_tianshou(ringstep.make_vec("ringstep/CartPole-v1", 4, max_episode_steps=14))
    else:
        ours = ts.TianshouVectorEnv(CARTPOLES)
    assert trained(ts, wrap(ours)) == trained(ts, wrap(ts.DummyVectorEnv(CARTPOLES)))


@pytest.mark.parametrize("waiting", [{"wait_num": 2}, {"timeout": 1e-5}], ids=str)
def test_the_asynchronous_collector_stores_only_real_transitions(ts, waiting):
    with ts.TianshouVectorEnv(CARTPOLES, **waiting, num_workers=2) as envs:
        buffer = ts.VectorReplayBuffer(4000, 4)
        collector = ts.MendedAsyncCollector(ts.make_agent(envs, 0), envs, buffer)
        for _ in range(2):
            collector.reset()
            for _ in range(5):
                collector.collect(n_step=100, random=True)
    steps, _ = buffer.sample(0)
    assert len(steps) >= 500 and steps.terminated.any() and steps.truncated.any()
    assert set(steps.info.env_id) == {0, 1, 2, 3}
    assert_real_transitions(steps.obs, steps.obs_next)
    pushed_right = steps.obs_next[:, 1] > steps.obs[:, 1]
    assert (pushed_right == steps.act).all()


def as_dicts(env):
    space = gym.spaces.Dict(seen=env.observation_space, mask=gym.spaces.MultiBinary(2))
    mask = np.array([1, 0], np.int8)
    return gym.wrappers.TransformObservation(env, lambda x: {"mask": mask, "seen": x + 0}, space)


@pytest.mark.parametrize("wrap", [lambda env: env, as_dicts], ids=["Box", "Dict"])
def test_each_call_gives_what_dummy_vector_env_does(ts, wrap):
    def info(env):
        return {"odd": 1, "name": "a"} if len(env.actions) % 2 else {"even": [0.5]}

    def calls(envs):
        yield envs.seed(5)
        yield envs.reset()
        yield envs.step(np.array([0, 1, 0]))
        yield envs.set_env_attr("gain", 2.5, [2, 0])
        for _ in range(3):  # The last goes past the episode's end.
            yield envs.step(np.array([1, 1]), [2, 0])
        yield envs.reset([2, 1], seed=7, options={"level": 1})
        yield envs.reset(env_id=0)
        yield envs.step([1], 1)
        yield envs.get_env_attr("resets"), envs.get_env_attr("actions", [2, 0])
        yield [space.sample() for space in envs.action_space]
        yield len(envs), envs.is_async, envs.waiting_id, envs.ready_id, envs.is_closed
        yield envs.close(), envs.is_closed

    factories = [lambda: wrap(Counting(info=info))] * 3
    pair = ts.TianshouVectorEnv(factories, num_workers=2), ts.DummyVectorEnv(factories)
    for ours, theirs in zip(*map(calls, pair), strict=True):
        assert_same(ours, theirs)


def test_an_env_with_a_seed_method_is_seeded_by_it(ts):
    class Old(Counting):
        def seed(self, seed):
            return [seed, len(self.resets)]

    with ts.TianshouVectorEnv([Old, Counting]) as envs:
        assert envs.seed(3) == ts.DummyVectorEnv([Old, Counting]).seed(3) == [[3, 0], [4]]
        assert envs.get_env_attr("resets") == [[], [{"seed": 4}]]


def test_an_object_in_an_info_is_copied(ts):
    with ts.TianshouVectorEnv([partial(Counting, info=lambda env: {"it": Opaque(3)})]) as envs:
        envs.reset()
        assert envs.step([0])[-1][0]["it"].payload == 3


def test_an_env_is_stepped_and_reset_while_another_is_busy(ts, tmp_path):
    gate = tmp_path / "gate"
    with ts.TianshouVectorEnv([partial(Gated, gate)] * 2, wait_num=1, num_workers=2) as envs:
        envs.reset()
        assert envs.step([1, 0])[-1].tolist() == [{"steps": 1, "env_id": 1}]
        assert (envs.waiting_id, envs.ready_id) == ([0], [1])
        with pytest.raises(gym.error.AlreadyPendingCallError, match="env 0"):
            envs.reset(0)
        assert envs.reset(1)[0].tolist() == [[0]]
        assert envs.step([0], [1])[-1].tolist() == [{"steps": 1, "env_id": 1}]
        gate.touch()
        assert envs.step(None)[-1].tolist() == [{"steps": 1, "env_id": 0}]
        with pytest.raises(ValueError, match=naming("no env", "action")):
            envs.step(None)


def test_after_an_envs_error_no_step_gives_old_results(ts, tmp_path):
    with ts.TianshouVectorEnv([partial(Gated, tmp_path / "gate")] * 2, num_workers=1) as envs:
        envs.reset()
        with pytest.raises(KeyError, match="told to"):
            envs.step([2, 0])
        envs.reset(0)
        assert envs.step([0, 0])[0].tolist() == [[1], [2]]
        envs.reset()
        assert envs.step([0, 0])[0].tolist() == [[1], [1]]


def test_a_restart_truncates_the_episode(ts):
    import psutil

    pool = ringstep.make_vec("CartPole-v1", 2, num_workers=2, max_restarts=1)
    with ts.as_tianshou(pool) as envs:
        envs.reset()
        psutil.Process(pool.worker_pids[1]).kill()
        *_, truncated, infos = envs.step([0, 0])
        assert truncated.tolist() == [False, True] and infos[1]["restarted"]


def test_a_native_env_is_not_stepped_before_its_reset(ts):
    with ts.as_tianshou(ringstep.make_vec("ringstep/CartPole-v1", 2)) as envs:
        envs.reset(0)
        with pytest.raises(gym.error.ResetNeeded, match="env 1"):
            envs.step([0, 0])


def test_misuse_is_named(ts):
    with pytest.raises(ValueError, match=naming(in_order("wait_num", 5), "4 envs")):
        ts.TianshouVectorEnv(CARTPOLES, 5)
    with pytest.raises(ValueError, match=naming("timeout", "above 0")):
        ts.TianshouVectorEnv(CARTPOLES, timeout=0)
    with pytest.raises(TypeError, match=naming("Tuple", "observation", "Dict")):
        ts.TianshouVectorEnv([partial(gym.make, "Blackjack-v1")])
    with ringstep.AsyncVectorEnv(CARTPOLES[:1]) as envs, pytest.raises(TypeError, match="drop-in"):
        ts.as_tianshou(envs)
    with ts.TianshouVectorEnv(CARTPOLES) as envs, pytest.raises(ValueError, match="2 seeds"):
        envs.seed([1, 2])


def test_the_manual_collects():
    with run(snippet_with("tianshou"))["envs"] as envs:
        assert envs.reset()[0].shape == (16, 4)
