"""Every vector class has snapshots, rollouts and statistics, which agree with its own steps."""

import copy
import functools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import ringstep
from compare import assert_same
from manual import run, snippets
from on_system import QUICKEST
from parallel_envs import Party
from ringstep.pettingzoo import ParallelVectorEnv
from ringstep.sb3 import ShmVecEnv, SubprocVecEnv

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")
cartpole = functools.partial(gym.make, "CartPole-v1", max_episode_steps=5)


def nested():
    space = spaces.Dict(pole=cartpole().observation_space)
    return gym.wrappers.TransformObservation(cartpole(), lambda pole: {"pole": pole}, space)


def tianshou(make):
    from ringstep.tianshou import TianshouVectorEnv

    return TianshouVectorEnv([make] * 3, num_workers=0)


def native_tianshou():
    from ringstep.tianshou import as_tianshou

    return as_tianshou(ringstep.make_vec("ringstep/CartPole-v1", 3, max_episode_steps=5))


def agent_rows(absent="pad"):
    return ParallelVectorEnv([Party] * 2, num_workers=0).as_sb3(absent=absent)


def extra(*values):
    return pytest.param(*values, marks=[pytest.mark.heavy, pytest.mark.extra])


@pytest.mark.filterwarnings("ignore:.*calling 'step.*already returned terminated")
@pytest.mark.parametrize(
    ("make", "rows"),
    [
        (lambda: ringstep.ShmVectorEnv([cartpole] * 3, num_workers=0), 3),
        (lambda: ringstep.AsyncVectorEnv([nested] * 3, context=QUICKEST, copy=False), 3),
        (lambda: ShmVecEnv([nested] * 3, num_workers=0), 3),
        (lambda: SubprocVecEnv([cartpole] * 3, QUICKEST), 3),
        (agent_rows, 2 * len(Party().possible_agents)),
        extra(lambda: tianshou(cartpole), 3),
        extra(lambda: tianshou(nested), 3),
        extra(native_tianshou, 3),
    ],
)
def test_a_restore_and_both_kinds_of_rollout_repeat_the_steps(make, rows):
    actions = np.random.default_rng(0).integers(0, 2, (12, rows))
    with make() as envs:
        first, start = copy.deepcopy(envs.reset()), envs.snapshot()
        steps = [copy.deepcopy(envs.step(each)) for each in actions]
        counted = envs.stats()["steps"]
        is_sb3 = len(steps[0]) == 4
        restored = envs.restore(start)
        assert_same(restored if is_sb3 else restored[0], first if is_sb3 else first[0])
        given = envs.rollout(actions, infos=True)
        assert envs.stats()["steps"] == 2 * counted > 0
        assert_same(given.actions, actions)
        assert_same(given.rewards, np.array([step[1] for step in steps]))
        assert_same(given.infos, [step[-1] for step in steps])
        dones = [step[2] if is_sb3 else step[2] | step[3] for step in steps]
        assert_same(given.terminated | given.truncated, np.array(dones))
        seen, rest = [], iter(actions)

        def policy(observations, env_ids):
            assert env_ids.tolist() == list(range(rows))
            seen.append(copy.deepcopy(observations))
            return next(rest)

        chosen = envs.rollout(policy=policy, steps=12, start=start, infos=True)
        assert_same(seen, [first if is_sb3 else first[0], *(step[0] for step in steps[:-1])])
        assert_same(vars(chosen), vars(given))


def test_a_rollout_by_agent_rows_marks_absent_agents_and_keeps_final_observations():
    with agent_rows() as venv:
        venv.seed(0)
        first, start = venv.reset(), venv.snapshot()
        actions, masks, steps = np.ones((15, venv.num_envs), int), [], []
        for each in actions:
            masks.append(venv.agent_mask)
            steps.append(venv.step(each))
        rollout = venv.rollout(actions, start=start)
        batches = [first, *(step[0] for step in steps)]
        stacked = {key: np.array([batch[key] for batch in batches]) for key in first}
        assert_same(rollout.observations, stacked)
        assert_same(rollout.valid, np.array(masks))
        finals = {
            (place, int(row)): infos[row]["terminal_observation"]
            for place, (*_, dones, infos) in enumerate(steps)
            for row in dones.nonzero()[0]
        }
        assert finals and not rollout.valid.all()
        assert_same(rollout.final_observations, finals)


def test_the_remotes_of_a_policys_steps_live_as_long_as_the_rollout():
    class Opaque(gym.Wrapper):
        def step(self, action):
            return *super().step(action)[:4], {"space": spaces.Discrete(1 + action)}

    with ringstep.ShmVectorEnv([lambda: Opaque(cartpole())], num_workers=1) as envs:
        envs.reset(seed=0)
        with pytest.warns(UserWarning, match="Remote"):
            rollout = envs.rollout(policy=lambda *_: [1], steps=3, infos=True)
        envs.step([0])
        assert [infos["space"][0].fetch().n for infos in rollout.infos] == [2, 2, 2]
        assert envs._session.pool.core.held_remotes == 3
        del rollout
        assert envs._session.pool.core.held_remotes == 0


@pytest.mark.heavy
@pytest.mark.extra
def test_a_snapshot_has_the_statistics_of_tianshous_wrapper():
    from tianshou.env import VectorEnvNormObs

    with tianshou(cartpole) as inner:
        envs = VectorEnvNormObs(inner)
        envs.reset()
        latest, saved = envs.step([0, 1, 0])[0], ringstep.snapshot(envs)
        expected = envs.step([1, 1, 0])
        assert_same(ringstep.restore(envs, saved)[0], latest)
        assert_same(envs.step([1, 1, 0]), expected)


def test_the_class_in_the_architecture_page_has_them_too():
    cls = run(*snippets("docs/architecture.md"), __name__="ringstep.example")["DictVectorEnv"]
    with cls([cartpole] * 3, num_workers=0) as envs:
        first, start = envs.reset(seed=0), envs.snapshot()
        steps = [envs.step([1, 0, 1]) for _ in range(7)]
        assert_same(envs.restore(start), first)
        seen = []
        rollout = envs.rollout(
            policy=lambda obs, _: seen.append(obs) or [1, 0, 1], steps=7, infos=True
        )
        assert_same(seen, [first, *(step["obs"] for step in steps[:-1])])
        assert_same(rollout.infos, [step["info"] for step in steps])


def test_a_class_of_agents_gives_no_single_env():
    with ParallelVectorEnv([Party], num_workers=0) as envs:
        assert not hasattr(envs, "reward_space")
        with pytest.raises(TypeError, match=r"as_single.*envs\[0\]"):
            envs.as_single(0)
