"""ShmVectorEnv keeps the contract of Gymnasium's vector envs."""

import functools
import multiprocessing
import time

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.error import AlreadyPendingCallError, ClosedEnvironmentError, NoAsyncCallError
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.vector.utils import batch_space

import ringstep
from compare import assert_same
from sample_envs import Counting, Sampling


@pytest.fixture(params=[0, 2], ids=["local", "workers"])
def envs(request):
    with ringstep.make_vec(Counting, 3, render_mode="rgb_array", num_workers=request.param) as envs:
        yield envs


def test_it_has_syncs_attributes():
    factories = [functools.partial(gym.make, "CartPole-v1", render_mode="rgb_array")] * 2
    sync = SyncVectorEnv(factories, autoreset_mode="SameStep")
    with ringstep.ShmVectorEnv(factories, autoreset_mode="SameStep", context="spawn") as envs:
        assert isinstance(envs, gym.vector.VectorEnv)
        names = "num_envs observation_space single_observation_space action_space render_mode spec"
        for name in f"{names} single_action_space metadata closed autoreset_mode env_fns".split():
            assert getattr(envs, name) == getattr(sync, name), name
        assert envs.unwrapped is envs
        envs.reset(seed=3)
        sync.reset(seed=3)
        assert [each.random() for each in envs.np_random] == [e.random() for e in sync.np_random]
        assert_same(envs.render(), sync.render())
    assert envs.closed


def test_gymnasiums_make_vec_can_build_it(monkeypatch):
    monkeypatch.setattr(gym.vector, "AsyncVectorEnv", ringstep.ShmVectorEnv)
    envs = gym.make_vec("CartPole-v1", 2, "async", vector_kwargs={"num_workers": 1})
    assert (envs.spec.id, envs.num_workers) == ("CartPole-v1", 1)
    envs.close()


@pytest.mark.parametrize(
    ("keywords", "error"),
    [
        ({"worker": print}, ValueError),
        ({"observation_mode": "other"}, ValueError),
        ({"observation_mode": (1, 2)}, TypeError),
        ({"autoreset_mode": "Sometimes"}, ValueError),
        ({"num_workers": -1}, ValueError),
        ({"num_workers": 1.5}, TypeError),
        ({"num_worker": 1}, TypeError),
        ({"worker_timeout": 0}, ValueError),
        ({"num_workers": 0, "max_restarts": 1}, ValueError),
        ({"opaque_info": "drop"}, ValueError),
    ],
)
def test_bad_options_are_refused(keywords, error):
    with pytest.raises(error) as caught:
        ringstep.ShmVectorEnv([Counting], **keywords)
    assert isinstance(caught.value, ringstep.Error)


def bounded(high, shape=(2,), actions=2):
    return functools.partial(Sampling, spaces.Box(0, high, shape), spaces.Discrete(actions))


def test_observation_modes():
    factories = [bounded(1), bounded(2)]
    with pytest.raises(RuntimeError, match=r"env 1.*different"):
        ringstep.ShmVectorEnv(factories, num_workers=0)
    single = spaces.Box(0, 5, (2,))
    for mode in ("different", (batch_space(single, 2), single)):
        sync = SyncVectorEnv(factories, observation_mode=mode)
        with ringstep.ShmVectorEnv(factories, observation_mode=mode, num_workers=0) as envs:
            assert envs.observation_space == sync.observation_space
            assert envs.single_observation_space == sync.single_observation_space
            assert_same(envs.reset(seed=0), sync.reset(seed=0))


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("odd", [bounded(1, shape=(3,)), bounded(1, actions=3)])
def test_spaces_that_cannot_be_batched_are_refused(odd, workers):
    with pytest.raises(RuntimeError, match="env 1"):
        ringstep.ShmVectorEnv([bounded(1), odd], observation_mode="different", num_workers=workers)


def test_reset_gets_seed_and_options_and_an_autoreset_gets_neither(envs):
    envs.reset(seed=2**70, options={"level": 1})
    envs.reset(seed=[5, None, 2**64 - 1])
    for _ in range(4):
        envs.step([0, 0, 0])
    assert envs.get_attr("resets")[1:] == (
        [{"seed": 2**70 + 1, "options": {"level": 1}}, {"seed": None, "options": None}, {}],
        [{"seed": 2**70 + 2, "options": {"level": 1}}, {"seed": 2**64 - 1, "options": None}, {}],
    )


def test_a_reset_mask_stays_in_the_callers_options_and_out_of_the_envs(envs):
    envs.reset()
    options = {"reset_mask": np.array([False, True, False])}
    envs.reset(seed=10, options=options)
    assert "reset_mask" in options
    assert [resets[1:] for resets in envs.get_attr("resets")] == [
        [],
        [{"seed": 11, "options": {}}],
        [],
    ]


@pytest.mark.parametrize(
    "keywords",
    [
        {"seed": [1, 2]},
        {"seed": np.int64(1)},
        {"options": {"reset_mask": [True] * 3}},
        {"options": {"reset_mask": np.ones(2, bool)}},
        {"options": {"reset_mask": np.ones(3)}},
        {"options": {"reset_mask": np.zeros(3, bool)}},
    ],
)
def test_a_bad_reset_raises_what_sync_raises(keywords):
    with (
        ringstep.make_vec(Counting, 3, num_workers=0) as envs,
        pytest.raises(ringstep.Error) as actual,
    ):
        envs.reset(**keywords)
    with pytest.raises((TypeError, ValueError)) as expected:
        SyncVectorEnv([Counting] * 3).reset(**keywords)
    assert isinstance(actual.value, expected.type)


@pytest.mark.parametrize(
    ("space", "actions"),
    [
        (spaces.Discrete(2), np.array([0, 1], np.int32)),
        (spaces.Discrete(2), np.array([7, 1.5])),
        (spaces.Discrete(2), [1, True]),
        (spaces.Box(0, 1, ()), np.array([0.5, 1], np.float32)),
        (spaces.Box(0, 1, (2,)), np.arange(8.0).reshape(2, 4)[:, ::2]),
        (spaces.Box(0, 1, (2,)), [[0.5, 1], (0, 1)]),
        (spaces.Dict(a=spaces.Text(3), b=spaces.Discrete(2)), {"b": [0, 1], "a": ("x", "yz")}),
    ],
)
def test_an_env_gets_the_action_that_sync_gives_it(space, actions):
    factories = [functools.partial(Counting, action_space=space)] * 2
    sync = SyncVectorEnv(factories)
    with ringstep.ShmVectorEnv(factories, num_workers=0) as envs:
        for each in (sync, envs):
            each.reset()
            each.step(actions)
        assert_same(envs.get_attr("actions"), sync.get_attr("actions"))


def test_each_operation_has_two_halves(envs):
    envs.reset_async(seed=0)
    assert envs.reset_wait()[0].shape == (3, 2)
    envs.step_async([0, 0, 0])
    assert envs.step_wait(timeout=60)[1].tolist() == [1, 1, 1]
    envs.call_async("scaled", 2, plus=1)
    assert envs.call_wait() == (3, 3, 3)


def test_nothing_starts_while_something_is_pending(envs):
    envs.reset()
    starts = {
        "reset": envs.reset_async,
        "step": lambda: envs.step_async([0, 0, 0]),
        "call": lambda: envs.call_async("gain"),
    }
    for pending, start in starts.items():
        start()
        for other in [
            *starts.values(),
            lambda: envs.set_attr("gain", 2),
            lambda: envs.step([0] * 3),
        ]:
            with pytest.raises(AlreadyPendingCallError) as caught:
                other()
            assert caught.value.name == pending
        for other in starts.keys() - {pending}:
            with pytest.raises(NoAsyncCallError):
                getattr(envs, f"{other}_wait")()
        getattr(envs, f"{pending}_wait")()
        with pytest.raises(NoAsyncCallError):
            getattr(envs, f"{pending}_wait")()


def test_a_wait_that_times_out_can_be_resumed(tmp_path):
    def held_up(env):
        while not (tmp_path / "go").exists():
            time.sleep(0.01)
        return {}

    with ringstep.make_vec(Counting, 2, info=held_up) as envs:
        envs.reset()
        envs.step_async([0, 0])
        with pytest.raises(multiprocessing.TimeoutError, match="env"):
            envs.step_wait(timeout=0.05)
        (tmp_path / "go").touch()
        assert envs.step_wait()[0].tolist() == [[1, 1], [1, 1]]


def test_close_warns_if_pending_and_ends_all_use(envs):
    envs.reset_async()
    with pytest.warns(UserWarning, match="pending"):
        envs.close()
    envs.close()
    for use in (envs.reset, envs.step_wait, lambda: envs.step([0] * 3), lambda: envs.call("gain")):
        with pytest.raises(ClosedEnvironmentError):
            use()


class Rgb:
    def __init__(self, level):
        self.level = level


class Colours(spaces.Space):
    def __eq__(self, other):
        return isinstance(other, Colours)


def test_a_custom_space_gives_a_tuple_of_its_values():
    class Painting(gym.Env):
        observation_space = action_space = Colours()

        def reset(self, *, seed=None, options=None):
            return Rgb(0), {}

        def step(self, action):
            return Rgb(action.level + 1), 0, False, False, {}

    with ringstep.make_vec(Painting, 2, num_workers=1) as envs:
        envs.reset()
        observations = envs.step((Rgb(1), Rgb(5)))[0]
    assert [each.level for each in observations] == [2, 6]


def test_an_env_with_a_reward_space_gives_vector_rewards():
    def two_objectives():
        env = Counting(length=1)
        env.reward_space, env.gain = spaces.Box(0, 9, (2,)), np.array([1, 2], np.float32)
        return gym.Wrapper(env)

    with ringstep.make_vec(two_objectives, 3, num_workers=1) as envs:
        envs.reset()
        assert_same(envs.step([0] * 3)[1], np.array([[1.0, 2.0]] * 3))
        assert_same(envs.step([0] * 3)[1], np.zeros((3, 2)))


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_gymnasiums_vector_wrappers_work_on_top(mode):
    def run(envs):
        wrappers = gym.wrappers.vector
        envs = wrappers.NormalizeReward(wrappers.RecordEpisodeStatistics(envs))
        if mode == AutoresetMode.NEXT_STEP:
            envs = wrappers.NormalizeObservation(envs)
        envs.reset(seed=0)
        steps = [envs.step(np.ones(3, int)) for _ in range(40)]
        envs.close()
        return [step[:4] for step in steps], [step[4].get("episode", {}).get("r") for step in steps]

    factories = [functools.partial(gym.make, "CartPole-v1")] * 3
    expected = run(SyncVectorEnv(factories, autoreset_mode=mode))
    assert any(returns is not None for returns in expected[1])
    assert_same(run(ringstep.ShmVectorEnv(factories, autoreset_mode=mode)), expected)


def test_a_video_can_be_recorded(tmp_path):
    envs = ringstep.make_vec(Counting, 2, render_mode="rgb_array", num_workers=1)
    envs = gym.wrappers.vector.RecordVideo(envs, str(tmp_path / "videos"), episode_trigger=bool)
    envs.reset()
    for _ in range(8):
        envs.step([0, 0])
    envs.close()
    assert any(video.stat().st_size > 0 for video in (tmp_path / "videos").glob("*.mp4"))


@pytest.mark.parametrize("env", ["CartPole-v1", "ringstep/CartPole-v1"])
def test_a_pending_call_is_named_before_anything_else_is_looked_at_or_changed(env):
    with ringstep.make_vec(env, 2, num_workers=1) as envs:
        single = envs.as_single(0)
        single.reset(seed=0)
        envs.call_async("gravity")
        for refused in (envs.render, lambda: envs.step("bad"), lambda: single.reset(seed=1)):
            with pytest.raises(gym.error.AlreadyPendingCallError) as caught:
                refused()
            assert caught.value.name == "call"
        assert single.np_random_seed == 0 and envs.call_wait() == (9.8, 9.8)
