"""SB3's helpers, wrappers and callbacks do on ShmVecEnv what they do on DummyVecEnv."""

import warnings
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from moviepy import VideoFileClip
from stable_baselines3 import A2C
from stable_baselines3.common import vec_env
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor, load_results
from stable_baselines3.common.vec_env import DummyVecEnv

from compare import assert_same
from ringstep.sb3 import ShmVecEnv
from sb3_envs import Scripted, Tagged, scripted
from sb3_support import assert_same_run

IMAGE = spaces.Box(0, 255, (64, 64, 3), np.uint8)
VECTOR = spaces.Box(-1, 1, (3,))
BOTH = spaces.Dict(image=IMAGE, vector=VECTOR)
CARTPOLES = [partial(gym.make, "CartPole-v1")] * 3


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Ours and SB3's, each with its log directory. Monitor makes the worker import PyTorch."""

    def make(**keywords):
        logs = tmp_path_factory.mktemp("logs")
        venv = make_vec_env(
            "CartPole-v1",
            3,
            seed=11,
            start_index=5,
            monitor_dir=str(logs),
            wrapper_class=Tagged,
            **keywords,
        )
        return venv, logs

    ours = make(vec_env_cls=ShmVecEnv, vec_env_kwargs={"num_workers": 1})
    with ours[0]:
        yield ours, make()


def test_make_vec_env_builds_seeds_and_logs_as_with_dummy_vec_env(made):
    (ours, our_logs), (theirs, their_logs) = made
    assert ours.num_workers == 1 and ours.render_mode == "rgb_array"
    assert ours.apply(lambda env: (type(env), type(env.env))) == [(Tagged, Monitor)] * 3
    assert ours.env_is_wrapped(Monitor) == [True] * 3
    samples = [[each.sample() for each in v.get_attr("action_space") * 9] for v in (ours, theirs)]
    assert samples[0] == samples[1]
    assert_same(ours.reset(), theirs.reset())
    assert ours.get_attr("np_random_seed") == [11, 12, 13]

    assert_same_run(ours, theirs, steps=80)
    assert sorted(file.name for file in our_logs.iterdir()) == [f"{n}.monitor.csv" for n in "567"]
    logged = [
        sorted(load_results(logs)[["r", "l"]].values.tolist()) for logs in (our_logs, their_logs)
    ]
    assert logged[0] == logged[1] != []


def test_evaluate_policy_reads_the_monitors_episodes(made):
    (ours, _), (theirs, _) = made
    model = A2C("MlpPolicy", theirs, seed=0)
    results = []
    for venv in (ours, theirs):
        venv.seed(1)
        with warnings.catch_warnings(action="error"):  # It warns if it finds no Monitor.
            results.append(evaluate_policy(model, venv, 7, return_episode_rewards=True))
    assert_same(*results)


def test_make_vec_env_does_without_a_render_mode_and_passes_on_monitor_keywords(monkeypatch):
    spec = gym.envs.registration.EnvSpec(
        "Plain-v0", lambda: Scripted(length=2), disable_env_checker=True
    )
    monkeypatch.setitem(gym.registry, spec.id, spec)
    make = partial(make_vec_env, spec.id, 2, monitor_kwargs={"info_keywords": ("action",)})
    with make(vec_env_cls=ShmVecEnv, vec_env_kwargs={"num_workers": 0}) as ours:
        assert ours.render_mode is None
        run = assert_same_run(ours, make())
    assert run[2][3][0]["episode"].keys() == {"r", "l", "action"}


def test_make_vec_env_on_a_native_id_is_told_of_as_sb3():
    with pytest.warns(UserWarning, match=r"as_sb3\(ringstep.make_vec\('ringstep/Pendulum-v1'"):
        make_vec_env("ringstep/Pendulum-v1", 2, vec_env_cls=ShmVecEnv).close()


def stack_of_wrappers(venv):
    stacked = vec_env.VecFrameStack(vec_env.VecMonitor(venv), 2)
    return vec_env.VecNormalize(vec_env.VecTransposeImage(stacked), norm_obs_keys=["vector"])


@pytest.mark.parametrize(
    ("space", "wrap"),
    [
        (VECTOR, vec_env.VecNormalize),
        (BOTH, vec_env.VecNormalize),
        (IMAGE, partial(vec_env.VecFrameStack, n_stack=3)),
        (BOTH, partial(vec_env.VecFrameStack, n_stack=3)),
        (IMAGE, vec_env.VecTransposeImage),
        (BOTH, partial(vec_env.VecExtractDictObs, key="image")),
        (VECTOR, vec_env.VecMonitor),
        (VECTOR, partial(vec_env.VecCheckNan, raise_exception=True)),
        (BOTH, stack_of_wrappers),
    ],
)
def test_wrappers_give_the_same_results(space, wrap):
    env_fns = scripted(observations=space)
    with ShmVecEnv(env_fns, num_workers=0) as venv:
        ours = wrap(venv)
        assert_same_run(ours, wrap(DummyVecEnv(env_fns)))
        assert ours.unwrapped is venv and ours.stats()["steps"] == 120


def test_vec_normalizes_edit_of_a_dict_space_stays_out_of_other_views():
    with ShmVecEnv(scripted(observations=BOTH), num_workers=0) as venv:
        assert vec_env.VecNormalize(venv).observation_space["image"].dtype == np.float32
        assert venv.as_gymnasium().single_observation_space == BOTH


def test_vec_normalize_is_saved_and_loaded_without_the_pool(tmp_path):
    with ShmVecEnv(scripted(), num_workers=0) as venv:
        ours, theirs = vec_env.VecNormalize(venv), vec_env.VecNormalize(DummyVecEnv(scripted()))
        assert_same_run(ours, theirs)
        ours.save(tmp_path / "statistics")
        assert_same_run(vec_env.VecNormalize.load(tmp_path / "statistics", venv), theirs)


def test_vec_video_recorder_films_the_envs_at_their_frame_rate(tmp_path):
    env_fns = scripted(2, render_mode="rgb_array")
    films = []
    for name, venv in {"ours": ShmVecEnv(env_fns), "theirs": DummyVecEnv(env_fns)}.items():
        recorder = vec_env.VecVideoRecorder(venv, tmp_path / name, lambda step: step == 0, 6)
        recorder.reset()
        for _ in range(8):
            recorder.step(np.zeros(2, int))
        recorder.close()
        with VideoFileClip(recorder.video_path) as clip:
            films.append((clip.fps, list(clip.iter_frames())))
    assert_same(*films)
    assert films[0][0] == 7 and len(films[0][1]) >= 6


def test_eval_callback_finds_the_same_returns_without_a_warning(tmp_path):
    results = []
    for make in (partial(ShmVecEnv, num_workers=1), DummyVecEnv):
        training, evaluation = (
            vec_env.VecNormalize(vec_env.VecMonitor(make(CARTPOLES))) for _ in range(2)
        )
        evaluation.seed(4)
        callback = EvalCallback(
            evaluation, eval_freq=20, log_path=tmp_path, best_model_save_path=tmp_path, verbose=0
        )
        with warnings.catch_warnings(action="error", category=UserWarning):
            model = A2C("MlpPolicy", training, seed=0).learn(120, callback)
        assert model.get_env() is training
        assert A2C.load(tmp_path / "best_model", training).n_envs == 3
        results.append(callback.evaluations_results)
        training.close()
        evaluation.close()
    assert_same(*results)
    assert np.shape(results[0]) == (2, 5)
