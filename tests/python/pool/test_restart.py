"""With max_restarts, a dead or overdue worker is replaced and the run goes on."""

import logging

import gymnasium as gym
import numpy as np
import pytest

import ringstep
from facts import mentions, naming
from faulty import (
    GAIN,
    KEY,
    KINDS,
    MODES,
    MULTIPLIER,
    STATE,
    TIME,
    arm,
    assert_works,
    factories,
    intact,
    kill,
    make,
    release,
    wait_until,
)
from on_system import ABORTED, CRASHED, SHORT_LIMIT, is_gone

ACTIONS = np.array([1, 2, 3, 4])
SECOND_WORKER = [False, False, True, True]


def step_by_send(envs, actions):
    """A whole step through send and recv, in the order of the envs."""
    envs.send(actions[::-1], [3, 2, 1, 0])
    env_ids, *parts, infos = envs.recv(4)
    order = np.argsort(env_ids)

    def ordered(part):
        return {k: ordered(v) for k, v in part.items()} if type(part) is dict else part[order]

    return *map(ordered, parts), ordered(infos)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("kind", "step"),
    [
        ("python", ringstep.ShmVectorEnv.step),
        ("native", ringstep.ShmVectorEnv.step),
        ("native", step_by_send),
    ],
)
def test_the_lost_episodes_are_truncated_and_the_others_go_on(kind, step, mode, tmp_path, caplog):
    reference = gym.vector.SyncVectorEnv(factories(2), autoreset_mode=mode)
    reference.reset(seed=5)

    def step_both():
        results = step(envs, ACTIONS)
        for ours, theirs in zip(results[:4], reference.step(ACTIONS[:2])[:4], strict=True):
            assert (ours[:2] == theirs).all()
        assert intact(results[0]).all()
        return results

    with make(kind, plan=tmp_path, autoreset_mode=mode, max_restarts=2) as envs:
        envs.reset(seed=5)
        before = envs.worker_pids
        step_both()
        arm(tmp_path, "step", 3, "segfault")
        first, rewards, terminated, truncated, infos = step_both()
        assert truncated.tolist() == infos["restarted"].tolist() == SECOND_WORKER
        assert not terminated.any() and not rewards[2:].any() and not first[2:, TIME].any()
        assert infos["_time"].tolist() == [True, True, False, False]
        if mode == "SameStep":
            assert infos["final_info"]["restarted"].tolist() == SECOND_WORKER
            final = np.stack(infos["final_obs"][2:])
            assert intact(final).all() and not final[:, TIME].any()

        second, rewards, _, truncated, infos = step_both()
        assert "restarted" not in infos
        assert truncated[2:].tolist() == [mode == "Disabled"] * 2
        assert rewards[2:].tolist() == ([4, 5] if mode == "SameStep" else [0, 0])
        assert second[2:, TIME].tolist() == [mode == "SameStep"] * 2
        assert (second[2:, KEY] == first[2:, KEY]).tolist() == [mode != "NextStep"] * 2
        for _ in range(2 if mode == "Disabled" else 12):
            step_both()

        assert envs.stats()["restarts"] == 1
        assert envs.worker_pids[0] == before[0] and envs.worker_pids[1] != before[1]
        [record] = caplog.records
        assert (record.name, record.levelno) == ("ringstep", logging.WARNING)
        assert mentions(record.message, "restart", "1 of 2", "env 3:", CRASHED)


@pytest.mark.parametrize("kind", KINDS)
def test_an_overdue_worker_is_killed_and_replaced(kind, tmp_path, caplog):
    with make(kind, plan=tmp_path, worker_timeout=SHORT_LIMIT, max_restarts=1) as envs:
        envs.reset()
        old = envs.worker_pids[1]
        arm(tmp_path, "step", 2, "hang")
        assert envs.step(ACTIONS)[4]["restarted"].tolist() == SECOND_WORKER
        assert is_gone(old) and mentions(caplog.text, "env 2", "time limit")
        assert_works(envs)


def test_a_half_written_row_is_replaced_whole(tmp_path):
    with make("native", plan=tmp_path, max_restarts=1) as envs:
        envs.reset()
        arm(tmp_path, "observe", 3, "kill")
        observations, _, _, truncated, _ = envs.step(ACTIONS)
        assert intact(observations).all() and truncated.tolist() == SECOND_WORKER


@pytest.mark.parametrize("kind", KINDS)
def test_a_row_finished_before_the_crash_counts_and_its_env_is_truncated_next(kind, tmp_path):
    with make(kind, plan=tmp_path, num_workers=1, max_restarts=1) as envs:
        envs.reset()
        arm(tmp_path, "step", 1, "kill")
        envs.send(ACTIONS[:2], [0, 1])
        envs.send(ACTIONS[3:], [3])
        batch = envs.recv(3)
        assert batch.env_ids.tolist() == [0, 1, 3] and batch.rewards.tolist() == [2, 0, 0]
        assert batch.truncated.tolist() == batch.infos["restarted"].tolist() == [False, True, True]
        envs.send(ACTIONS[:2], [0, 2])
        batch = envs.recv(2)
        assert batch.truncated.all() and batch.infos["restarted"].all() and intact(batch.obs).all()


def test_other_workers_are_served_while_a_replacement_starts(tmp_path):
    with make("native", plan=tmp_path, max_restarts=1) as envs:
        envs.reset()
        starting = arm(tmp_path, "construction", 2, "wait")
        arm(tmp_path, "step", 2, "kill")
        envs.send([0], [2])
        for _ in range(2):
            envs.send([0], [0])
            assert envs.recv().env_ids.tolist() == [0]
            wait_until(lambda: len(envs.recv(timeout=0.01).env_ids) or not starting.exists())
        release(tmp_path)
        assert envs.recv().infos["restarted"].tolist() == [True]


def test_more_commands_than_the_ring_holds_are_all_sent_again():
    with make("native", 100, num_workers=1, max_restarts=1) as envs:
        envs.reset()
        envs.set_attr("gain", list(range(100)))
        kill(envs.worker_pids[0])
        for env in range(100):
            envs.send([0], [env])
        batch = envs.recv(100)
        assert batch.obs[:, GAIN].tolist() == list(range(100)) and batch.truncated.all()


def test_envs_that_step_as_a_group_restart_too():
    with ringstep.make_vec("ringstep/CartPole-v1", 20, num_workers=2, max_restarts=1) as envs:
        envs.reset(seed=0)
        kill(envs.worker_pids[0])
        observations, rewards, _, truncated, infos = envs.step(np.zeros(20, int))
        assert truncated.tolist() == infos["restarted"].tolist() == [True] * 10 + [False] * 10
        assert rewards.tolist() == [0] * 10 + [1] * 10
        assert (abs(observations[:10]) <= 0.05).all() and len(set(observations[:10, 0])) == 10


def test_a_reset_that_crashes_is_done_again_with_its_seed(tmp_path):
    with make("native", plan=tmp_path, max_restarts=1) as envs:
        arm(tmp_path, "reset", 3, "abort")
        assert_works(envs)
        assert envs.stats()["restarts"] == 1


def test_a_masked_reset_does_not_hide_a_restart():
    with make("native", max_restarts=1) as envs:
        envs.reset()
        kill(envs.worker_pids[1])
        observations, _ = envs.reset(options={"reset_mask": np.array([False, False, True, False])})
        assert intact(observations).all()
        assert envs.step(ACTIONS)[3].tolist() == [False, False, False, True]


@pytest.mark.parametrize("kind", KINDS)
def test_the_latest_settings_are_applied_again_but_not_those_that_failed(kind, tmp_path):
    with make(kind, plan=tmp_path, num_workers=1, max_restarts=1) as envs:
        envs.reset()
        envs.set_attr("gain", 1)
        envs.set_attr("gain", [10, 11, 12, 13])
        arm(tmp_path, "set", 2, "raise")
        with pytest.raises(Exception, match="boom"):
            envs.set_attr("gain", [20, 21, 22, 23])
        envs.envs[0].gain = 30
        kill(envs.worker_pids[0])
        assert envs.step(ACTIONS)[0][:, GAIN].tolist() == [30, 21, 12, 23]


def test_a_setting_that_cannot_be_applied_again_is_logged(tmp_path, caplog):
    with make("native", plan=tmp_path, max_restarts=1) as envs:
        envs.set_attr("gain", 1)
        arm(tmp_path, "set", 2, "raise")
        kill(envs.worker_pids[1])
        assert envs.get_attr("gain") == (1, 1, 0, 1)
        assert mentions(caplog.messages[-1], "setting", "restart", "env 2:", "boom")


@pytest.mark.parametrize("warning", ["1 of 1", "setting"])
def test_ctrl_c_during_a_warning_leaves_the_step_pending(warning, tmp_path):
    def interrupt(record):
        if warning in record.getMessage():
            raise KeyboardInterrupt

    logger = logging.getLogger("ringstep")
    with make("native", plan=tmp_path, max_restarts=1) as envs:
        envs.reset()
        envs.set_attr("gain", 1)
        arm(tmp_path, "set", 2, "raise")
        kill(envs.worker_pids[1])
        logger.addFilter(interrupt)
        try:
            with pytest.raises(KeyboardInterrupt):
                envs.step(ACTIONS)
        finally:
            logger.removeFilter(interrupt)
        assert envs.step_wait(timeout=20)[3].tolist() == SECOND_WORKER


def test_a_setting_that_killed_one_worker_is_still_kept_for_the_others(tmp_path):
    with make("native", plan=tmp_path, max_restarts=2) as envs:
        arm(tmp_path, "set", 3, "abort")
        with pytest.raises(ringstep.WorkerDied, match=naming("env 3:", ABORTED, "during a call")):
            envs.set_attr("gain", 9)
        assert envs.get_attr("gain") == (9, 9, 0, 0)
        kill(envs.worker_pids[0])
        assert envs.get_attr("gain") == (9, 9, 0, 0)


def test_a_call_that_crashes_is_not_tried_again_and_the_pool_goes_on(tmp_path):
    with make("native", plan=tmp_path, max_restarts=5) as envs:
        envs.reset()
        arm(tmp_path, "get", 2, "always segfault")
        with pytest.raises(ringstep.WorkerDied, match="env 2"):
            envs.get_attr("gain")
        assert envs.step(ACTIONS)[3].tolist() == SECOND_WORKER
        assert envs.stats()["restarts"] == 1


def keys_across_restarts(kind, seed):
    with make(kind, max_restarts=3) as envs:
        keys = envs.reset(seed=seed)[0][:, KEY].tolist()
        for worker in (0, 1, 1):
            kill(envs.worker_pids[worker])
            observations, _, _, truncated, _ = envs.step(ACTIONS)
            keys += observations[truncated, KEY].tolist()
        return keys


def test_replacements_get_seeds_that_are_fresh_and_follow_from_the_first():
    keys = keys_across_restarts("native", 1)
    assert keys == keys_across_restarts("python", 1)
    assert len(set(keys + keys_across_restarts("native", 100))) == 20


@pytest.mark.parametrize("can_be_saved", [True, False])
def test_a_replacements_global_generator_is_seeded_reproducibly(can_be_saved):
    def draws():
        with make("python", 1, max_restarts=1) as envs:
            envs.reset(seed=1)
            if not can_be_saved:
                envs.apply(lambda env: setattr(env, "levels", (each for each in "ab")))
            before = envs.apply(lambda env: np.random.random())
            kill(envs.worker_pids[0])
            return before + envs.apply(lambda env: np.random.random())

    first = draws()
    assert first == draws() and first[0] != first[1]


def test_an_exception_in_a_replacement_does_not_rewind_its_generator(tmp_path):
    with make("native", 1, plan=tmp_path, max_restarts=1) as envs:
        kill(envs.worker_pids[0])
        key = int(envs.reset()[0][0, KEY])
        arm(tmp_path, "step", 0, "raise")
        with pytest.raises(ringstep.EnvError):
            envs.step([0])
        assert envs.reset()[0][0, STATE] == (key * MULTIPLIER + 1) % 2**64


@pytest.mark.parametrize(
    ("kind", "operation", "fault"),
    [
        ("python", "construction", "raise"),
        ("native", "construction", "raise"),
        ("native", "construction", "segfault"),
        ("native", "reset", "abort"),
    ],
)
def test_an_env_that_fails_at_every_start_uses_up_the_budget(kind, operation, fault, tmp_path):
    with make(kind, plan=tmp_path, num_workers=1, max_restarts=2) as envs:
        envs.reset()
        arm(tmp_path, operation, 2, f"always {fault}")
        kill(envs.worker_pids[0])
        facts = naming("env 2:", "2 restarts", "max_restarts")
        with pytest.raises(ringstep.WorkerDied, match=facts):
            envs.step(ACTIONS)
        assert envs.stats()["restarts"] == 2


def test_sb3_sees_a_restart_as_a_time_limit():
    from ringstep.sb3 import as_sb3

    with as_sb3(make("native", max_restarts=1)) as venv:
        venv.reset()
        kill(venv.worker_pids[1])
        _, _, dones, infos = venv.step(ACTIONS)
        assert dones.tolist() == SECOND_WORKER
        for info in infos[2:]:
            assert info["restarted"] and info["TimeLimit.truncated"]
            assert intact(info["terminal_observation"])


def test_standing_arguments_of_automatic_resets_are_given_again():
    with make("native", max_restarts=1) as envs:
        envs.reset()
        envs.set_autoreset(seed=40)
        kill(envs.worker_pids[1])
        assert envs.step(ACTIONS)[0][2:, KEY].tolist() == [
            (seed * MULTIPLIER + 1) % 2**64 for seed in (42, 43)
        ]
