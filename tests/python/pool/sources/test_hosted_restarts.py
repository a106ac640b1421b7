"""A worker that hosts a vector env is replaced."""

import itertools
import os

import numpy as np
import pytest

from compare import assert_same
from facts import naming
from hosted_envs import walks
from hosted_support import PONG, SHORT, alone, assert_same_numbers, hosted
from on_system import SIGKILL
from snapshot_support import MODES, random_actions


def row_of(infos, env):
    return {
        key: row_of(each, env) if isinstance(each, dict) else each[env]
        for key, each in infos.items()
        if not key.startswith("_") and infos[f"_{key}"][env]
    }


def run_with_a_kill(envs, actions):
    envs.reset(seed=0)
    results = [envs.step(each) for each in actions[:3]]
    os.kill(envs.worker_pids[1], SIGKILL)
    return results + [envs.step(each) for each in actions[3:]]


@pytest.mark.parametrize(
    ("env", "mode"),
    [
        ("CartPole-v1", "NextStep"),
        pytest.param(PONG, "NextStep", marks=pytest.mark.heavy),
        pytest.param(PONG, "SameStep", marks=pytest.mark.heavy),
    ],
)
def test_a_restart_truncates_one_workers_envs_which_then_go_on_as_new_ones(env, mode):
    keywords = SHORT | {"autoreset_mode": mode} if env == PONG else {}
    with hosted(env, 4, max_restarts=1, **keywords) as ours:
        actions = random_actions(ours.action_space, 60)
        results = run_with_a_kill(ours, actions)
    with hosted(env, 4, max_restarts=1, **keywords) as again:
        assert_same(
            [each[:4] for each in run_with_a_kill(again, actions)], [each[:4] for each in results]
        )

    _, rewards, terminated, truncated, infos = results[3]
    assert truncated.tolist() == infos["restarted"].tolist() == [False, False, True, True]
    assert not terminated.any() and not rewards[2:].any()
    with alone(env, 2, **keywords) as survivor:
        survivor.reset(seed=0)
        for batch, got in zip(actions, results, strict=True):
            assert_same_numbers(
                (*(each[:2] for each in got[:4]), {}), (*survivor.step(batch[:2])[:4], {})
            )
    # The new episodes count their steps from their first observation, and end in their turn.
    first = 4 if mode == "NextStep" else 3
    if env == PONG:
        frames = [each[4]["episode_frame_number"][2:] for each in results[first : first + 3]]
        assert np.diff(frames, axis=0).tolist() == [[4, 4]] * 2
    else:
        assert np.abs(results[first][0][2:]).max() <= 0.05 < np.abs(results[first + 1][0][2:]).max()
    assert np.any([each[2][2:] | each[3][2:] for each in results[first + 1 :]], axis=0).all()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("selected", [2, 3])
def test_a_replacement_that_begins_with_a_masked_reset_restarts_the_other_env(mode, selected):
    with hosted(walks, 4, max_restarts=1, autoreset_mode=mode) as envs:
        envs.reset(seed=0)
        os.kill(envs.worker_pids[1], SIGKILL)
        theirs = walks(1, mode)
        observations, _ = envs.reset(seed=10, options={"reset_mask": np.arange(4) == selected})
        assert_same(
            observations["place"][selected], theirs.reset(seed=10 + selected)[0]["place"][0]
        )
        lost = 5 - selected
        for step, actions in enumerate(random_actions(envs.action_space, 8)):
            got = envs.step(actions)
            expected = theirs.step({key: each[[selected]] for key, each in actions.items()})
            assert_same(got[0]["place"][selected], expected[0]["place"][0])
            np.testing.assert_equal(row_of(got[4], selected), row_of(expected[4], 0))
            if step == 0:
                assert got[4]["restarted"].tolist() == [False, False, selected == 3, selected == 2]
                assert got[3][lost] and got[0]["more"][0][lost] == 0
            if mode == "Disabled" and (ended := got[2] | got[3]).any():
                envs.reset(options={"reset_mask": ended})
                if ended[selected]:
                    theirs.reset()


def test_an_env_that_ends_beside_one_that_restarts_keeps_its_final_results():
    theirs = walks(1, "SameStep")
    actions = {"push": np.ones((4, 2), np.float32), "turn": np.zeros(4, int)}
    for seed in itertools.count(3):  # until an episode of one step
        theirs.reset(seed=seed)
        expected = theirs.step({key: each[:1] for key, each in actions.items()})
        if expected[2][0]:
            break
    with hosted(walks, 4, max_restarts=1, autoreset_mode="SameStep") as envs:
        envs.reset(seed=0)
        os.kill(envs.worker_pids[1], SIGKILL)
        envs.reset(seed=seed - 3, options={"reset_mask": np.arange(4) == 3})
        infos = envs.step(actions)[4]
    np.testing.assert_equal(row_of(infos, 3), row_of(expected[4], 0))


@pytest.mark.parametrize("lost", [False, True])
def test_in_disabled_mode_an_env_that_has_ended_cannot_sit_out_a_step(lost):
    with hosted(walks, 4, max_restarts=1, autoreset_mode="Disabled") as envs:
        envs.reset(seed=0)
        if lost:
            os.kill(envs.worker_pids[1], SIGKILL)
            envs.reset(seed=0, options={"reset_mask": np.arange(4) == 3})
        ended = False
        for actions in random_actions(envs.action_space, 7):
            if ended:
                break
            ended = np.any(envs.step(actions)[2:4])
        with pytest.raises(RuntimeError, match=naming("ended", "all envs", "reset_mask")):
            envs.step(actions)
        envs.reset(seed=0)
        assert envs.step(actions)[0]["more"][0].tolist() == [1] * 4
