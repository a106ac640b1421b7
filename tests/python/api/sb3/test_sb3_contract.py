"""ShmVecEnv's side of the VecEnv interface, and where it departs from SB3's classes on purpose."""

import subprocess
import sys
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

import ringstep
from compare import assert_same
from facts import in_order, naming
from on_system import START_METHODS, is_gone
from ringstep.sb3 import ShmVecEnv
from sb3_envs import Scripted, Tagged, Thrifty, scripted, wrapped

ZEROS = np.zeros(3, int)
# For what does not depend on a process boundary: the same loop, without the wait for workers.
InCaller = partial(ShmVecEnv, num_workers=0)
ENV_FNS = [wrapped(factory) for factory in scripted(render_mode="rgb_array")]


@pytest.fixture(scope="module")
def pool():
    with ShmVecEnv(ENV_FNS, num_workers=2) as venv:
        yield venv


@pytest.fixture
def venv(pool):
    pool.reset()
    return pool


def test_importing_ringstep_imports_neither_sb3_nor_torch():
    code = "import sys, ringstep; print({'stable_baselines3', 'torch'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_workers_import_torch_only_if_their_envs_do(venv):
    venv.step(ZEROS)
    assert venv.env_is_wrapped(Monitor) == [False] * 3  # evaluate_policy asks this.
    assert venv.apply(lambda env: "torch" in sys.modules) == [False] * 3


def test_it_is_a_vec_env_with_the_attributes_of_dummy_vec_env(venv):
    dummy = DummyVecEnv(ENV_FNS)
    assert isinstance(venv, VecEnv) and venv.unwrapped is venv
    for name in ("num_envs", "observation_space", "action_space", "render_mode", "metadata"):
        assert getattr(venv, name) == getattr(dummy, name)
    assert venv.metadata["render_fps"] == 7


def test_start_method_is_checked_and_otherwise_ignored():
    for method in (None, *START_METHODS):
        InCaller(scripted(), method).close()
    with pytest.raises(ValueError, match=naming("start method", "'thread'")):
        ShmVecEnv(scripted(), start_method="thread")


def test_render_modes_must_agree():
    with pytest.raises(AssertionError, match="render_mode"):
        InCaller([Scripted, partial(Scripted, render_mode="ansi")])


def test_spaces_may_differ_in_bounds_but_not_in_shape():
    InCaller([Scripted, partial(Scripted, 1, spaces.Box(-5, 5, (2,)))]).close()
    facts = naming("env 1:", "observation space", in_order("(3,)", "(2,)"))
    with pytest.raises(RuntimeError, match=facts):
        InCaller([Scripted, partial(Scripted, 1, spaces.Box(-1, 1, (3,)))])


def test_a_foreign_object_is_a_value_error():
    with pytest.raises(ValueError, match="not a Gymnasium environment"):
        InCaller([object])


def test_a_failing_factorys_traceback_shows_its_file_and_source():
    with pytest.raises(KeyError, match="no such level") as raised:
        ShmVecEnv([lambda: {}["no such level"]])
    assert __file__ in raised.value.__cause__.traceback
    assert 'lambda: {}["no such level"]' in raised.value.__cause__.traceback


def test_seed_none_draws_from_the_global_numpy_generator(venv):
    seeds = []
    for each in (venv, DummyVecEnv(ENV_FNS)):
        np.random.seed(5)
        seeds.append(each.seed())
    venv.reset()
    assert seeds[0] == seeds[1] == [info["keywords"]["seed"] for info in venv.reset_infos]


def test_seeds_and_options_apply_once_and_never_to_an_automatic_reset():
    with InCaller(scripted(2, length=1)) as venv:
        venv.reset()
        options = {"level": [1]}
        assert venv.seed(7) == [7, 8]
        venv.set_options([options, {}])
        options["level"].append(2)

        def keywords_after(call, *args):
            call(*args)
            return [info["keywords"] for info in venv.reset_infos]

        assert keywords_after(venv.step, [0, 0]) == [{}, {}]
        assert keywords_after(venv.reset) == [{"seed": 7, "options": {"level": [1]}}, {"seed": 8}]
        assert keywords_after(venv.reset) == [{"seed": None}, {"seed": None}]


def test_has_attr_needs_every_env_and_no_pickle(venv):
    assert venv.has_attr("lock")
    venv.set_attr("rare", 1, indices=[0, 2])
    assert not venv.has_attr("rare")


def test_get_attr_returns_a_method_without_calling_it():
    with InCaller([Thrifty]) as venv:
        [method] = venv.get_attr("step")
        assert callable(method) and venv.get_attr("buffer") == [0]


def test_set_attr_reaches_the_layer_that_owns_the_name_and_never_splits_a_list(venv):
    assert venv.set_attr("length", [7, 8, 9]) is None
    assert venv.apply(lambda env: env.unwrapped.length) == [[7, 8, 9]] * 3
    venv.set_attr("length", None)


def test_env_is_wrapped_knows_a_class_that_workers_cannot_import():
    class Local(Tagged):
        pass

    with ShmVecEnv([wrapped(Scripted, Local), wrapped(Scripted), Scripted], num_workers=1) as venv:
        assert venv.env_is_wrapped(Local) == [True, False, False]
        assert venv.env_is_wrapped(Tagged) == [True, True, False]
        assert venv.env_is_wrapped(Scripted) == [False] * 3


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda venv: venv.get_attr("scael"), AttributeError),
        (lambda venv: venv.get_attr("lock"), TypeError),
        (lambda venv: venv.get_attr("scale", 3), IndexError),
        (lambda venv: venv.env_method("render", "surplus"), TypeError),
        (lambda venv: venv.step(np.zeros(4, int)), ValueError),
        (lambda venv: venv.step(np.zeros(2, int)), ValueError),
        (lambda venv: venv.step(np.zeros((3, 2), int)), ValueError),
        (lambda venv: venv.step_wait(), gym.error.NoAsyncCallError),
    ],
)
def test_a_failed_call_steps_nothing_and_the_pool_goes_on(venv, call, error):
    with pytest.raises(error):
        call(venv)
    assert venv.get_attr("steps") == [0, 0, 0]
    assert [info["action"] for info in venv.step(np.array([1, 0, 1]))[3]] == [1, 0, 1]


def test_a_second_step_async_is_refused_and_reset_cancels_the_first(venv):
    venv.step_async(ZEROS)
    with pytest.raises(gym.error.AlreadyPendingCallError):
        venv.step_async(ZEROS)
    venv.reset()
    assert venv.get_attr("steps") == [0, 0, 0]
    venv.step(ZEROS)


def test_an_envs_exception_keeps_its_type_and_the_worker_lives():
    with ShmVecEnv([Thrifty] * 3, num_workers=1) as venv:
        venv.reset()
        with pytest.raises(ZeroDivisionError, match="action 1") as raised:
            venv.step(np.array([0, 1, 1]))
        assert raised.value.__cause__.env_index == 1
        with pytest.raises(gym.error.ResetNeeded, match="env 1"):
            venv.step(ZEROS)
        venv.reset()
        assert venv.step(ZEROS)[0].tolist() == [[1]] * 3


def test_close_ends_the_workers_even_in_a_step_and_can_be_repeated():
    venv = ShmVecEnv(scripted(), num_workers=1)
    [pid] = venv.worker_pids
    venv.reset()
    venv.step_async(ZEROS)
    venv.close()
    venv.close()
    assert is_gone(pid)
    with pytest.raises(gym.error.ClosedEnvironmentError):
        venv.reset()


def test_an_env_that_reuses_its_buffer_and_info_is_reported_truly():
    with InCaller([Thrifty]) as venv:
        venv.reset()
        _, ending, after = (venv.step([0]) for _ in range(3))
        assert_same(ending[:2], (np.float32([[0]]), np.float32([1])))
        assert_same(ending[3][0]["terminal_observation"], np.float32([2]))
        assert after[3] == [{"TimeLimit.truncated": False}]
        assert venv.get_attr("info") == [{}]


@pytest.mark.parametrize("shape", [(2,), (64, 64, 3)])
def test_results_are_writable_and_writing_to_them_changes_nothing(shape):
    env_fns = scripted(observations=spaces.Box(0, 255, shape, np.uint8))
    dummy = DummyVecEnv(env_fns)
    with InCaller(env_fns) as venv:
        assert_same(venv.reset(), dummy.reset())
        for _ in range(30):
            *arrays, infos = step = venv.step(ZEROS)
            assert_same(step, dummy.step(ZEROS))
            arrays += [info.pop("terminal_observation", np.zeros(1)) for info in infos]
            for array in arrays:
                array[...] = 1


def test_spaces_that_dummy_vec_env_rejects_give_gymnasiums_batches():
    nested = spaces.Dict(arm=spaces.Tuple([spaces.Discrete(3), spaces.Dict(name=spaces.Text(5))]))
    env_fns = scripted(observations=nested)
    with InCaller(env_fns) as venv:
        reference = [factory().reset()[0]["arm"] for factory in env_fns]
        numbers, named = venv.reset()["arm"]
    assert_same(numbers, np.array([number for number, _ in reference]))
    assert named == {"name": tuple(each["name"] for _, each in reference)}


def test_images_and_tiled_frames_are_dummy_vec_envs(venv):
    dummy = DummyVecEnv(ENV_FNS)
    assert_same(venv.get_images(), dummy.get_images())
    assert_same(venv.render(), dummy.render())


def test_another_render_mode_gives_no_images_and_renders_in_each_env():
    with InCaller(scripted(2, render_mode="ansi")) as venv:
        with pytest.warns(UserWarning, match="rgb_array"):
            assert venv.get_images() == [None, None]
        venv.apply(lambda env: setattr(env, "render", partial(setattr, env, "drawn", True)))
        assert venv.render() is None
        assert venv.get_attr("drawn") == [True, True]


def test_disabled_mode_parks_finished_envs_until_a_reset():
    env_fns = [partial(Scripted, index, length=index + 1) for index in range(3)]
    references = [factory() for factory in env_fns]
    with InCaller(env_fns, autoreset_mode="Disabled") as venv:
        for _ in range(2):
            venv.reset()
            steps = [venv.step(ZEROS) for _ in range(4)]
            assert venv.get_attr("steps") == [1, 2, 3]
            for index, env in enumerate(references):
                env.reset()
                for count, (observations, rewards, dones, infos) in enumerate(steps):
                    reward = 0
                    if count <= index:
                        observation, reward, *_ = env.step(0)
                    assert_same(observations[index], observation)
                    assert rewards[index] == np.float32(reward)
                    assert dones[index] == (count >= index)
                    terminal = infos[index].get("terminal_observation")
                    assert_same(terminal, observation if dones[index] else None)


def test_next_step_mode_is_refused():
    with pytest.raises(ringstep.Error, match=naming('"SameStep"', '"Disabled"')):
        ShmVecEnv(scripted(), autoreset_mode="NextStep")
