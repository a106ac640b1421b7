"""An exception at each line of each call in turn: the call resumes, or has not begun."""

import contextlib
import functools
import gc
import itertools
import random
import signal

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import AlreadyPendingCallError, NoAsyncCallError
from stable_baselines3.common.vec_env import DummyVecEnv

import ringstep
import ringstep.pettingzoo
import ringstep.sb3
from compare import assert_same
from interrupting import Busy, Interruption, Solver, constant, plain
from on_system import QUICKEST
from parallel_envs import Party

pytestmark = pytest.mark.filterwarnings("ignore:.*not plain data", "ignore:.*fork")
FACTORIES = [functools.partial(Busy, index) for index in range(2)]
WITHOUT_TEXT = [functools.partial(Busy, index, text=False) for index in range(2)]
ACTIONS = np.array([1, 2])


class Alarm(Exception):
    """As a handler of SIGALRM may raise."""


every_kind = pytest.mark.parametrize(
    "kind", [KeyboardInterrupt, MemoryError, pytest.param(Alarm, marks=pytest.mark.heavy)]
)


def resumed(wait, call):
    """What a user does after an interruption."""
    try:
        return wait()
    except NoAsyncCallError:
        return call()


class Sweep:
    """Iterating gives a round for each point, until no call in a round has that many."""

    def __init__(self, kind, spared=()):
        self._kind, self._spared = kind, spared
        self.hit = set()

    def __iter__(self):
        for self._point in itertools.count():
            self._came = []  # with their frames, and whatever half-made results those hold
            yield self._point
            if not self._came:
                assert len(self.hit) > 5
                return

    def run(self, call, then=None):
        """The result of `call`; or, if that is interrupted, of `then`: by default a retry."""
        with Interruption(self._kind, self._point, self._spared) as interruption:
            return call()
        self._came.append(interruption.error)
        self.hit.add(interruption.where)
        return (then or call)()

    def check(self, expected, call, wait=None):
        then = wait and functools.partial(resumed, wait, call)
        assert_same(plain(self.run(call, then)), plain(expected), f"at point {self._point}")


def solvers_left(envs):
    gc.collect()

    def count(env):
        return sum(type(each) is Solver for each in gc.get_objects())

    return sum(envs.apply(count))


GYMNASIUM = {
    "workers": lambda mode: ringstep.ShmVectorEnv(FACTORIES, autoreset_mode=mode, num_workers=2),
    "in the caller": lambda mode: ringstep.ShmVectorEnv(
        FACTORIES, autoreset_mode=mode, num_workers=0
    ),
    "drop-in": lambda mode: ringstep.AsyncVectorEnv(
        FACTORIES, shared_memory=False, context=QUICKEST, autoreset_mode=mode
    ),
}


@pytest.fixture(scope="module", params=GYMNASIUM)
def pool(request):
    with GYMNASIUM[request.param]("SameStep") as envs:
        yield envs


@pytest.fixture
def pair(pool):
    """The pool and a SyncVectorEnv, in the same state."""
    reference = gym.vector.SyncVectorEnv(FACTORIES, autoreset_mode="SameStep")
    pool.reset(seed=1), pool.set_attr("gain", 0)
    pool.reset(seed=1), reference.reset(seed=1)
    inherited = solvers_left(pool)  # by a fork
    yield pool, reference
    pool.reset()
    if pool.num_workers:
        assert solvers_left(pool) <= inherited


@every_kind
def test_steps_and_resets(kind, pair):
    envs, reference = pair
    sweep = Sweep(kind)
    step = functools.partial(envs.step, [1, 2])
    for point in sweep:
        sweep.check(reference.step([1, 2]), step, envs.step_wait)
        sweep.check(reference.step([1, 2]), step, envs.step_wait)
        sweep.run(lambda: envs.step_async(ACTIONS), lambda: None)
        sweep.check(reference.step(ACTIONS), lambda: resumed(envs.step_wait, step))

        def options():
            return {"level": 3, "reset_mask": np.array([True, False])}

        expected = reference.reset(options=options())
        sweep.check(expected, lambda: envs.reset(options=options()), envs.reset_wait)
        # A reset may also follow an interrupted one.
        sweep.check(reference.reset(seed=point), functools.partial(envs.reset, seed=point))


@every_kind
def test_first_ready(kind, pair):
    envs, reference = pair
    sweep = Sweep(kind)

    def send_once(send):
        def unless_sent():
            with contextlib.suppress(AlreadyPendingCallError):
                send()

        sweep.run(send, unless_sent)

    def received():
        """The two envs' states."""
        batches = [sweep.run(functools.partial(envs.recv, 1, 1)) for _ in range(2)]
        with pytest.raises(NoAsyncCallError):
            envs.recv()
        batches.sort(key=lambda batch: batch.env_ids[0])
        return [(batch.obs["state"][0], *plain(batch.infos["solver"])) for batch in batches]

    def states(result):
        return list(zip(result[0]["state"], plain(result[-1]["solver"]), strict=True))

    for _ in sweep:
        send_once(lambda: envs.send_reset(options={"level": 4}))
        assert received() == states(reference.reset(options={"level": 4}))
        send_once(lambda: envs.send([2, 1], [1, 0]))
        assert received() == states(reference.step([1, 2]))


@every_kind
def test_calls(kind, pair):
    envs, reference = pair
    # In the caller, what a call runs around the env's method counts as that method.
    sweep = Sweep(kind, spared=() if envs.num_workers else ["_worker/verbs.py", "_worker/envs.py"])
    stir = functools.partial(envs.call, "stir", 5)
    held = []  # A proxy's copy is watched in every step.
    for point in sweep:
        sweep.check(reference.call("stir", 5), stir, envs.call_wait)
        sweep.run(lambda: envs.call_async("stir", 5), lambda: None)
        sweep.check(reference.call("stir", 5), lambda: resumed(envs.call_wait, stir))
        reference.set_attr("gain", [point, 1])
        sweep.run(functools.partial(envs.set_attr, "gain", [point, 1]))
        sweep.run(lambda: setattr(envs.envs[0], "notes", [Solver]))
        held[:] = [sweep.run(lambda: envs.envs[0].notes)]
        sweep.run(lambda: envs.set_autoreset(options=None))
        sweep.check(reference.get_attr("state"), lambda: envs.apply(lambda env: env.state))
        sweep.check(reference.step(ACTIONS), lambda: envs.step(ACTIONS), envs.step_wait)
        sweep.run(envs.stats)


@every_kind
def test_an_envs_failure_is_not_lost(kind, pair):
    envs, _ = pair
    sweep = Sweep(kind)

    def step():
        return envs.step([1, 9])

    for _ in sweep:
        envs.reset(seed=1)
        with pytest.raises((ValueError, ringstep.EnvError), match="env 1 is at 1993"):
            sweep.run(step, functools.partial(resumed, envs.step_wait, step))


@every_kind
def test_one_env(kind, pair):
    env, reference = pair[0].as_single(1), Busy(1)
    sweep = Sweep(kind)

    def in_plain_types(result):
        return result[0], float(result[1]), *result[2:]

    for point in sweep:
        sweep.check(reference.reset(seed=point), functools.partial(env.reset, seed=point))
        assert env.np_random_seed == point
        for _ in range(2):
            result = sweep.run(lambda: env.step(3))
            assert_same(plain(in_plain_types(result)), plain(in_plain_types(reference.step(3))))


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (MemoryError, "ringstep/CartPole-v1"),
        (Alarm, "ringstep/CartPole-v1"),
        pytest.param(KeyboardInterrupt, "CartPole-v1", marks=pytest.mark.heavy),
    ],
)
def test_snapshots_and_rollouts(kind, name):
    make = functools.partial(
        ringstep.make_vec, name, 2, num_workers=1, autoreset_mode="SameStep", max_episode_steps=3
    )
    sweep = Sweep(kind)
    with make() as envs, make(num_workers=0) as twin:
        envs.reset(seed=1), twin.reset(seed=1)
        start = twin.snapshot()
        policy = functools.partial(constant, 1)
        for _ in sweep:
            for given in (
                {"actions": np.ones((2, 2), int), "start": start},
                {"actions": [[0, 1]], "infos": True},
                {"policy": policy, "steps": 1},
            ):
                call = functools.partial(envs.rollout, **given)
                result = sweep.run(call, functools.partial(resumed, envs.rollout_wait, call))
                assert_same(vars(result), vars(twin.rollout(**given)))
            saved = sweep.run(envs.snapshot)
            envs.step([0, 0])
            sweep.check(twin.restore(saved), functools.partial(envs.restore, saved))


@pytest.fixture(scope="module", params=["fast", "drop-in"])
def sb3_pool(request):
    if request.param == "fast":
        envs = ringstep.sb3.ShmVecEnv(WITHOUT_TEXT, num_workers=1)
    else:
        envs = ringstep.sb3.SubprocVecEnv(WITHOUT_TEXT, QUICKEST)
    with envs:
        yield envs


@every_kind
def test_sb3(kind, sb3_pool):
    envs, reference = sb3_pool, DummyVecEnv(WITHOUT_TEXT)
    sweep = Sweep(kind)
    step = functools.partial(envs.step, ACTIONS)
    for point in sweep:
        for each in (envs, reference):
            each.seed(point), each.set_options({"level": 5})
        sweep.check(reference.reset(), envs.reset)
        for _ in range(2):
            result = sweep.run(step, functools.partial(resumed, envs.step_wait, step))
            expected = reference.step(ACTIONS)
            assert_same(plain([result[0], *result[2:]]), plain([expected[0], *expected[2:]]))
            assert_same(plain(envs.reset_infos), plain(reference.reset_infos))
        assert_same(plain(envs.reset()), plain(reference.reset()))  # The seeds are used up.


@every_kind
def test_steps_that_the_sb3_drop_in_has_queued(kind):
    reference = DummyVecEnv(WITHOUT_TEXT)
    sweep = Sweep(kind)
    with ringstep.sb3.SubprocVecEnv(WITHOUT_TEXT, QUICKEST) as envs:
        envs.reset(), reference.reset()
        for _ in sweep:
            envs.step_async(ACTIONS), envs.step_async(ACTIONS)
            for _ in range(2):
                assert_same(plain(sweep.run(envs.step_wait)[0]), plain(reference.step(ACTIONS)[0]))


@every_kind
@pytest.mark.parametrize("face", ["pettingzoo", "sb3"])
def test_agents(kind, face):
    """There is no SyncVectorEnv for these, so the reference is a pool that is left in peace."""
    make = functools.partial(
        ringstep.pettingzoo.ParallelVectorEnv, [Party] * 2, autoreset_mode="SameStep"
    )
    # The envs run in the caller for speed, and their adapter is part of them.
    sweep = Sweep(kind, spared=["_worker/parallel_adapter.py", "_codec/space_tree.py"])
    with make(num_workers=0) as envs, make(num_workers=0) as twin:
        actions = dict.fromkeys(envs.possible_agents, np.ones(2, int))
        if face == "sb3":
            envs, twin = envs.as_sb3(absent="pad"), twin.as_sb3(absent="pad")
            actions = np.ones(8, int)
        for point in sweep:
            if face == "sb3":
                envs.seed(point), twin.seed(point)
            seed = {} if face == "sb3" else {"seed": point}
            sweep.check(twin.reset(**seed), functools.partial(envs.reset, **seed))
            for _ in range(8):
                sweep.check(twin.step(actions), lambda: envs.step(actions), envs.step_wait)
                assert_same(envs.agent_mask, twin.agent_mask)


@pytest.mark.parametrize("kind", [KeyboardInterrupt, MemoryError])
def test_opening_and_closing(kind):
    sweep = Sweep(kind)
    gc.collect()
    gc.disable()  # Python drops an exception in a finalizer, such as a half-opened pool's.
    try:
        for _ in sweep:
            gc.collect(1)
            envs = sweep.run(lambda: ringstep.make_vec("ringstep/CartPole-v1", 1))
            sweep.run(envs.close)
            assert envs.closed
    finally:
        gc.enable()


def test_real_signals(pair):
    """Each result is stored by an operation after which no handler runs, so none may be missing."""
    envs, reference = pair
    if not envs.num_workers:
        envs = ringstep.make_vec("ringstep/CartPole-v1", 2, num_workers=0)
        reference = ringstep.make_vec("ringstep/CartPole-v1", 2, num_workers=0)
        envs.reset(seed=1), reference.reset(seed=1)
    delays, actions = random.Random(1), np.array([1, 0])
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    timeout = signal.setitimer(signal.ITIMER_REAL, 0)  # pytest-timeout's
    gc.disable()  # Python drops an exception in a collection's callback, and Hypothesis has one.
    try:
        for _ in range(300):
            results = []
            with contextlib.suppress(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, delays.uniform(1e-5, 5e-4))
                for _ in range(100_000):
                    results += [envs.step(actions)]
                pytest.fail("the signal was lost")
            with contextlib.suppress(NoAsyncCallError):
                results += [envs.step_wait()]
            for result in results:
                assert_same(plain(result), plain(reference.step(actions)))
    finally:
        gc.enable()
        signal.signal(signal.SIGALRM, before)
        signal.setitimer(signal.ITIMER_REAL, *timeout)
