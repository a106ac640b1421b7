"""Real envs and wrappers go on after a restore as the env that never stopped."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers

import parallel_envs
from compare import assert_same
from facts import in_order, naming
from ringstep._state.snapshotter import Snapshotter
from ringstep._worker.parallel_adapter import ParallelAdapter
from state_envs import NOTHING, actions_for, assert_restores, play, transfer


def ids_in(package):
    specs = gym.registry.values()
    return [each.id for each in specs if f"gymnasium.envs.{package}" in str(each.entry_point)]


@pytest.mark.parametrize("name", ids_in("classic_control") + ids_in("toy_text"))
def test_classic_control_and_toy_text(name):
    assert_restores(lambda: gym.make(name), after=30)


def test_a_stack_of_stateful_wrappers():
    def make():
        env = gym.make("Pendulum-v1", max_episode_steps=5)
        env = wrappers.StickyAction(wrappers.RescaleAction(env, -1, np.float32(1)), 0.5)
        env = wrappers.NormalizeReward(wrappers.NormalizeObservation(env))
        env = wrappers.TransformObservation(env, lambda each: each * 2, env.observation_space)
        return wrappers.RecordEpisodeStatistics(wrappers.FrameStackObservation(env, 3))

    assert_restores(make)


def test_an_episodes_time_starts_at_the_restore_of_a_new_env():
    def make():
        return wrappers.RecordEpisodeStatistics(gym.make("CartPole-v1", max_episode_steps=1))

    (env := make()).reset(seed=0)
    target = transfer(env, make())
    assert target.episode_start_time >= env.episode_start_time


def test_monitor_keeps_its_own_file_and_clock(tmp_path):
    from stable_baselines3.common.monitor import Monitor

    env, target = (
        Monitor(gym.make("CartPole-v1", max_episode_steps=3), str(tmp_path / name)) for name in "ab"
    )
    started = target.t_start
    env.reset(seed=0)
    play(env, [0] * 5)
    play(transfer(env, target), [0])
    assert (target.episode_lengths, target.t_start) == ([3, 3], started)
    for name in "ab":
        assert len((tmp_path / f"{name}.monitor.csv").read_text().splitlines()) == 3


def test_record_video_keeps_its_folder_and_takes_the_counters(tmp_path):
    env, target = (
        wrappers.RecordVideo(
            gym.make("CartPole-v1", render_mode="rgb_array"), tmp_path / name, lambda _: False
        )
        for name in "ab"
    )
    env.reset(seed=0)
    play(env, [0] * 4, reset_at=1)
    transfer(env, target)
    assert (target.episode_id, target.step_id) == (env.episode_id, env.step_id)
    assert target.video_folder == str(tmp_path / "b")


@pytest.mark.parametrize("name", ["CartPole-v1", "FrozenLake-v1"])
def test_a_state_is_shown_by_an_env_that_renders(name):
    plain, first, second = (
        gym.make(name, render_mode=mode) for mode in (None, "rgb_array", "rgb_array")
    )
    for each in plain, first:
        each.reset(seed=0)
        each.step(1)
    picture = first.render()
    assert_same(transfer(plain, second).render(), picture)
    assert_same(transfer(plain, second).render(), picture)  # now that it has surfaces
    assert transfer(first, plain).render_mode is None
    assert (
        Snapshotter(gym.make(name, render_mode="rgb_array_list")).chain.kind
        == Snapshotter(plain).chain.kind
    )


@pytest.mark.parametrize("factory", [parallel_envs.spread, parallel_envs.adversary])
def test_mpe(factory):
    assert_restores(lambda: ParallelAdapter(factory))


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["DoorKey-5x5", "Dynamic-Obstacles-5x5", "Fetch-5x5-N2"])
def test_minigrid(name):
    assert_restores(lambda: gym.make(f"minigrid:MiniGrid-{name}-v0"))


@pytest.mark.heavy
@pytest.mark.parametrize("game", ["pong", "qbert", "tetris"])
def test_atari_with_sticky_actions_at_every_frame(game):
    import ale_py

    env, target = (ale_py.AtariEnv(game, frameskip=1, repeat_action_probability=0.7) for _ in "ab")
    snapshotter, targets_snapshotter = Snapshotter(env), Snapshotter(target)
    env.reset(seed=0)
    for trial in range(25):
        targets_snapshotter.prepare(snapshotter.save(NOTHING))()
        assert_same(target.ale.getScreenRGB(), env.ale.getScreenRGB())
        assert_same(target.ale.getRAM(), env.ale.getRAM())
        actions = actions_for(env, 4, trial)
        assert_same(play(target, actions), play(env, actions))
        play(target, actions_for(env, 3, 100 + trial))


@pytest.mark.heavy
@pytest.mark.parametrize("library", ["gymnasium", "sb3"])
def test_atari_under_its_usual_wrappers(library):
    def make():
        env = gym.make("ale_py:ALE/Breakout-v5", frameskip=1, obs_type="grayscale")
        if library == "gymnasium":
            return wrappers.FrameStackObservation(wrappers.MaxAndSkipObservation(env), 4)
        from stable_baselines3.common import atari_wrappers as sb3

        return sb3.FireResetEnv(sb3.EpisodicLifeEnv(sb3.MaxAndSkipEnv(sb3.NoopResetEnv(env))))

    assert_restores(make, after=40)


@pytest.mark.heavy
def test_an_emulator_with_other_settings_is_refused():
    import ale_py

    env, target = (ale_py.AtariEnv("pong", repeat_action_probability=each) for each in (0.25, 0.0))
    facts = naming("AtariEnv.ale", in_order("repeat_action_probability", 0.25, 0.0))
    with pytest.raises(ValueError, match=facts):
        transfer(env, target)


@pytest.mark.heavy
def test_a_game_that_ale_saves_wrongly_and_an_untested_release_are_refused(monkeypatch):
    import ale_py

    with pytest.raises(TypeError, match=naming("score", "Miniature Golf")):
        Snapshotter(ale_py.AtariEnv("miniature_golf")).save(NOTHING)
    monkeypatch.setattr(ale_py, "__version__", "0.99.0")
    with pytest.raises(TypeError, match=naming("ale_py", "0.99.0")):
        Snapshotter(ale_py.AtariEnv("pong")).save(NOTHING)
