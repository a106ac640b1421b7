"""Errors, timeouts, Ctrl-C and restarts in a rollout are those of a step."""

import functools
import signal
import threading
import time

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import AlreadyPendingCallError, NoAsyncCallError, ResetNeeded

import faulty
import ringstep
from compare import assert_same
from facts import in_order, mentions, naming
from gated_envs import Gated
from on_system import SHORT_LIMIT
from snapshot_support import assert_rollout_is

ENDLESS = 10**5  # steps that each take a while


def by_state(observations, env_ids):
    return observations[:, faulty.STATE] % 256


def arming(plan, at, env, fault):
    """A policy which has the env commit the fault in the step after its time `at`, once."""

    def policy(observations, env_ids):
        due = observations[env_ids == env, faulty.TIME] == at
        if due.any() and not (plan / "armed").exists():
            (plan / "armed").touch()
            faulty.arm(plan, "step", env, fault)
        return by_state(observations, env_ids)

    return policy


@pytest.mark.parametrize("workers", [0, 2])
def test_an_env_that_raises_needs_a_reset_and_the_others_go_on(workers, tmp_path):
    with faulty.make("python", plan=tmp_path, num_workers=workers) as envs:
        envs.reset(seed=0)
        faulty.arm(tmp_path, "step", 2, "raise")
        with pytest.raises(faulty.Boom) as caught:
            envs.rollout(np.zeros((4, 4), int))
        cause = str(caught.value.__cause__).splitlines()[0]
        assert mentions(cause, "env 2:", in_order("step", "Boom: boom"), "step 0", "rollout")
        with pytest.raises(ResetNeeded, match="env 2"):
            envs.rollout([])
        observations, _ = envs.reset(options={"reset_mask": np.arange(4) == 2})
        assert observations[:, faulty.TIME].tolist() == [4, 4, 0, 4]


@pytest.mark.parametrize("kind", faulty.KINDS)
@pytest.mark.parametrize(
    ("wrong", "error"), [(lambda: 1 / 0, ZeroDivisionError), (lambda: [0] * 9, ValueError)]
)
def test_a_policy_that_fails_costs_no_episode(kind, wrong, error):
    def policy(observations, env_ids):
        return wrong() if observations[0, faulty.TIME] == 2 else by_state(observations, env_ids)

    with faulty.make(kind, num_workers=0) as envs:
        envs.reset(seed=0)
        with pytest.raises(error):
            envs.rollout(policy=policy, steps=4)
        assert envs.step([0] * 4)[0][:, faulty.TIME].tolist() == [3] * 4


@pytest.mark.parametrize("kind", faulty.KINDS)
@pytest.mark.parametrize(("mode", "fault"), [("NextStep", "kill"), ("SameStep", "hang")])
def test_a_restart_shows_at_its_step(kind, mode, fault, tmp_path):
    limit = SHORT_LIMIT if fault == "hang" else None
    make = functools.partial(
        faulty.make, kind, autoreset_mode=mode, max_restarts=1, worker_timeout=limit
    )
    with make(plan=tmp_path) as rolled, make(plan=tmp_path) as stepped:
        first = latest = stepped.reset(seed=0)[0]
        steps, policy = [], arming(tmp_path, 3, 3, "kill")
        for _ in range(12):
            steps.append(stepped.step(policy(latest, np.arange(4))))
            latest = steps[-1][0]
        assert steps[3][4]["restarted"].tolist() == [False, False, True, True]
        (tmp_path / "armed").unlink()
        rolled.reset(seed=0)
        rollout = rolled.rollout(policy=arming(tmp_path, 3, 3, fault), steps=12, infos=True)
        assert_rollout_is(rollout, first, steps)
        assert_same(rollout.actions, rollout.observations[:-1, :, faulty.STATE] % 256)


def test_a_death_without_restarts_is_raised(tmp_path):
    with faulty.make("native", plan=tmp_path) as envs:
        envs.reset(seed=0)
        faulty.arm(tmp_path, "step", 1, "segfault")
        with pytest.raises(ringstep.WorkerDied, match="env 1"):
            envs.rollout(np.zeros((9, 4), int))


def test_the_time_limit_is_for_each_step_and_leaves_it_pending(tmp_path):
    def slow(action):
        time.sleep(0.02)
        return action

    def make():
        return gym.wrappers.TransformAction(Gated(tmp_path / "gate"), slow, None)

    factories = [make]
    with ringstep.ShmVectorEnv(factories, worker_timeout=0.5) as envs:
        envs.reset()
        with pytest.raises(ringstep.WorkerTimeout, match=naming("env 0:", "during step")):
            envs.rollout([[int(step == 40)] for step in range(42)])
        assert (tmp_path / "gate.reached").exists()
        for refused in (lambda: envs.step([0]), envs.snapshot, lambda: envs.rollout([])):
            with pytest.raises(AlreadyPendingCallError, match=naming("rollout", "still pending")):
                refused()
        with pytest.raises(NoAsyncCallError):
            envs.step_wait()
        with pytest.raises(ringstep.WorkerTimeout):
            envs.rollout_wait(0.01)
        (tmp_path / "gate").touch()
        assert envs.rollout_wait().observations[:, 0, 0].tolist() == list(range(43))


def under_ctrl_c(plan, call):
    """Interrupts `call` while env 0 is in its next step, until it is released."""
    armed = faulty.arm(plan, "step", 0, "wait")
    with (
        pytest.raises(KeyboardInterrupt),
        faulty.signalled_once_gone(armed, signal.default_int_handler),
    ):
        call()


@pytest.mark.parametrize("kind", faulty.KINDS)
@pytest.mark.parametrize(
    "given", [{"policy": by_state, "steps": 40}, {"actions": np.ones((40, 4), int)}]
)
def test_after_ctrl_c_it_can_be_waited_for(kind, given, tmp_path):
    with faulty.make(kind, plan=tmp_path) as envs:
        envs.reset(seed=0)
        expected = envs.rollout(**given)
        envs.reset(seed=0)
        under_ctrl_c(tmp_path, lambda: envs.rollout(**given))
        with pytest.raises(ringstep.WorkerTimeout):
            envs.rollout_wait(0.01)
        faulty.release(tmp_path)
        envs.get_attr("gain")
        assert_same(vars(envs.rollout_wait()), vars(expected))


def test_ctrl_c_in_an_env_in_the_caller_ends_it_at_that_step():
    class Struck(faulty.FaultyEnv):
        def misbehave(self, operation):
            if operation == "step" and (self.index, self.time) == (0, 2):
                raise KeyboardInterrupt

    with ringstep.ShmVectorEnv(
        [functools.partial(Struck, env) for env in range(2)], num_workers=0
    ) as envs:
        envs.reset(seed=0)
        with pytest.raises(KeyboardInterrupt):
            envs.rollout(np.zeros((4, 2), int))
        assert envs.get_attr("time") == (2, 2)


def test_a_native_envs_failure_under_a_policy_names_its_step(tmp_path):
    with faulty.make("native", plan=tmp_path) as envs:
        envs.reset(seed=0)
        with pytest.raises(ringstep.EnvError, match=naming("step 3", "rollout")):
            envs.rollout(policy=arming(tmp_path, 3, 2, "raise"), steps=9)


@pytest.mark.filterwarnings("ignore:the envs mostly wait")
@pytest.mark.parametrize("ending", ["reset", "restore", "close"])
def test_after_ctrl_c_the_rest_of_it_need_not_be_waited_for(ending, tmp_path, caplog):
    def make(env):
        slow = faulty.FaultyEnv(env, str(tmp_path), 6)
        return gym.wrappers.TransformAction(slow, lambda action: time.sleep(0.005) or action, None)

    with ringstep.ShmVectorEnv(
        [functools.partial(make, env) for env in range(4)], num_workers=2
    ) as envs:
        first, saved = envs.reset(seed=0)[0], envs.snapshot()
        under_ctrl_c(tmp_path, lambda: envs.rollout(np.zeros((ENDLESS, 4), int)))
        faulty.release(tmp_path)
        if ending == "close":
            envs.close()
            assert "killing" not in caplog.text
            return
        if ending == "restore":
            with faulty.make("python", num_workers=0) as other:
                other.reset()
                with pytest.raises(ValueError, match=naming("another env", "TransformAction")):
                    envs.restore(other.snapshot())
            with pytest.raises(NoAsyncCallError, match=naming("dropped", "rollout")):
                envs.rollout_wait()
            with pytest.raises(ResetNeeded):
                envs.step([0] * 4)
        assert_same((envs.reset(seed=0) if ending == "reset" else envs.restore(saved))[0], first)
        with pytest.raises(NoAsyncCallError):
            envs.rollout_wait()
        assert envs.rollout([[0] * 4]).observations[1, :, faulty.TIME].tolist() == [1] * 4


def test_ctrl_c_reaches_native_envs_in_the_caller():
    with ringstep.make_vec("ringstep/Quadrotor-v0", 1, num_workers=0) as envs:
        envs.reset(seed=0)
        actions, seen = np.zeros((200_000, 1, 4), np.float32), []

        def once_under_way(*_):
            if envs.stats()["steps"] and not seen:
                seen.append(envs.stats()["env_time"])
                raise KeyboardInterrupt

        before = signal.signal(signal.SIGVTALRM, once_under_way)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.002, 0.002)
        try:
            with pytest.raises(KeyboardInterrupt):
                envs.rollout(actions)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            signal.signal(signal.SIGVTALRM, before)
        assert len(envs.rollout_wait().rewards) == len(actions)
        assert envs.stats()["env_time"] > seen[0]


def test_an_env_that_has_closed_the_pools_descriptors_still_steps(tmp_path):
    with faulty.make("python", 1, plan=tmp_path) as envs:
        envs.reset(seed=0)
        faulty.arm(tmp_path, "step", 0, "descriptors")
        envs.step([0])
        with pytest.raises(ringstep.EnvError, match="closed"):
            envs.rollout([[0]])
        assert envs.step([0])[0][0, faulty.TIME] == 2
        assert (tmp_path / "own").stat().st_size == 0


def test_under_kills_at_random_moments_each_row_follows_from_the_last():
    random, kills = np.random.default_rng(0), 40
    with faulty.make("native", autoreset_mode="SameStep", max_restarts=kills) as envs:
        envs.reset(seed=0)
        while envs.stats()["restarts"] < kills:
            victim = random.choice(envs.worker_pids)
            killer = threading.Timer(random.uniform(0, 0.002), faulty.kill, [victim])
            actions = random.integers(256, size=(500, 4))
            killer.start()
            rollout = envs.rollout(actions, infos=True)
            killer.join()
            envs.get_attr("gain")  # A worker that was killed after its last step is replaced now.

            assert faulty.intact(rollout.observations).all()
            ended = rollout.terminated | rollout.truncated
            assert sorted(rollout.final_observations) == list(map(tuple, np.argwhere(ended)))
            restarted = np.array([each.get("restarted", [False] * 4) for each in rollout.infos])
            assert (restarted == rollout.truncated).all()
            states = rollout.observations[..., faulty.STATE]
            before, after = states[:-1], states[1:].copy()
            for place, final in rollout.final_observations.items():
                after[place] = final[faulty.STATE]
            expected = before * np.uint64(faulty.MULTIPLIER) + actions.astype(np.uint64)
            assert (after == expected)[~restarted].all()
