"""RayVectorEnv on a real Ray with two nodes, against a local pool. test_ray.py runs this file."""

import contextlib
import enum
import functools
import importlib.util
import itertools
import os
import re
import signal
import subprocess
import sys
import threading
import time
import types
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest
import ray
from gymnasium.error import AlreadyPendingCallError, NoAsyncCallError, ResetNeeded
from gymnasium.vector.utils import batch_space

import local_ray
import ringstep
from compare import assert_same
from facts import in_order, mentions, naming
from faulty import PLUGIN, intact, wait_until
from ray_envs import Varied
from ringstep import _core
from ringstep._pool.launchers.ray_actor import Actor
from ringstep.ray import RayVectorEnv
from ringstep.sb3 import as_sb3
from snapshot_support import in_mode

FACTORIES = [functools.partial(Varied, index) for index in range(5)]  # 0-1 and 2-4 share a node
MODES = ["NextStep", "SameStep", "Disabled"]


@pytest.fixture(scope="module", autouse=True)
def cluster():
    checks = {"initial_delay_ms": 0, "period_ms": 200, "timeout_ms": 4000, "failure_threshold": 2}
    with local_ray.cluster(2, **{f"health_check_{name}": n for name, n in checks.items()}) as nodes:
        yield nodes


@pytest.fixture(scope="module")
def pair():
    with (
        RayVectorEnv(FACTORIES, num_nodes=2) as remote,
        ringstep.ShmVectorEnv(FACTORIES, num_workers=1, opaque_info="copy") as local,
    ):
        yield remote, local


@pytest.fixture
def envs(pair):
    pair[0].reset(seed=0)
    return pair[0]


def both(pair, function):
    got, expected = map(function, pair)
    assert_same(got, expected)
    return got


def actions(count=5, seed=0):
    space = batch_space(Varied.action_space, count)
    space.seed(seed)
    batch = space.sample()
    return {**batch, "push": batch["push"].astype(np.float64)}  # It must arrive uncast.


def doom(envs, env, fate):
    envs.apply(lambda own: vars(own).update(fate=fate, doomed=os.getpid()), env_ids=[env])


def test_each_node_has_one_actor_and_a_share_of_the_envs(envs):
    first, second = envs.node_ids[0], envs.node_ids[-1]
    assert {first, second} == {node["NodeID"] for node in ray.nodes()}
    assert envs.node_ids == [first] * 2 + [second] * 3
    pids = envs.apply(lambda env: os.getpid())
    assert envs.worker_pids == [pids[0], pids[2]] and envs.num_workers == 2


@pytest.mark.parametrize("mode", MODES)
def test_results_equal_a_local_pools(pair, mode):
    views = [as_sb3(each).as_gymnasium(mode) for each in pair]
    both(views, lambda envs: envs.reset(seed=3, options={"level": 1}))
    both(views, lambda envs: envs.set_autoreset(seed=[7, 8], env_ids=[4, 1], once=True))
    ended = 0
    for step in range(30):
        batch = actions(seed=step)
        _, _, terminated, truncated, _ = both(views, lambda envs, batch=batch: envs.step(batch))
        ended += terminated.sum()
        if step % 7 == 6 and (done := terminated | truncated).any():
            both(views, lambda envs, done=done: envs.reset(options={"reset_mask": done}))
    assert ended > 5


@pytest.mark.parametrize("mode", MODES[1:])
def test_sb3_results_equal_a_local_pools(pair, mode):
    views = [as_sb3(each, mode) for each in pair]
    both(views, lambda venv: (venv.seed(4), venv.set_options([{"level": n} for n in range(5)])))
    both(views, lambda venv: (venv.reset(), venv.reset_infos))
    for step in range(15):
        both(views, lambda venv, step=step: (venv.step(actions(seed=step)), venv.reset_infos))


def test_a_single_env_equals_a_local_pools(pair):
    views = [each.as_single(3) for each in pair]
    both(views, lambda env: env.reset(seed=1))
    action = {"push": np.ones(2), "gear": 1}
    while not any(both(views, lambda env: env.step(action))[2:4]):
        pass
    with pytest.raises(ResetNeeded, match="env 3"):
        views[0].step(action)


@pytest.mark.parametrize("mode", MODES)
def test_snapshots_and_rollouts_equal_a_local_pools(pair, mode):
    remote, local = views = [in_mode(each, mode) for each in pair]
    local.reset(seed=2)
    steps = [actions(seed=seed) for seed in range(9)]
    start = local.snapshot()
    both(views, lambda envs: vars(envs.rollout(steps, start=start, infos=True)))

    def policy(observations, env_ids):
        return {"push": -observations["place"] / 2, "gear": env_ids % 3}

    later = remote.snapshot([1, 3])
    both(views, lambda envs: vars(envs.rollout(policy=policy, steps=9, start=start)))
    both(views, lambda envs: envs.restore(later, [4, 0]))
    both(views, lambda envs: envs.step(steps[0]))
    assert remote.get_attr("index") == (3, 1, 2, 3, 1)
    both(views, lambda envs: envs.restore(start))  # The other cases need each env to be itself.


def test_attribute_calls_reach_the_right_envs(envs):
    assert envs.get_attr("index") == (0, 1, 2, 3, 4)
    envs.set_attr("label", list("abcde"))
    envs.envs[3].label = "x"
    assert envs.apply(lambda env, end: env.label + end, "!", env_ids=[3, 0, 3]) == [
        "x!",
        "a!",
        "x!",
    ]
    assert as_sb3(envs).get_attr("label", [-1, 1]) == ["e", "b"]
    envs.call_async("label")
    assert envs.call_wait(60) == tuple("abcxe")
    with pytest.raises(AttributeError) as caught:
        envs.envs[4].unwrapped.nothing  # noqa: B018
    assert caught.value.__cause__.env_index == 4


def test_a_class_of_the_callers_comes_back_as_itself():
    class Mood(enum.Enum):
        CALM = 1

    class Moody(Varied):
        def reset(self, **keywords):
            return super().reset(**keywords)[0], {"mood": Mood.CALM}

    with RayVectorEnv([lambda: Moody(0)], num_workers=0) as envs:
        assert envs.reset()[1]["mood"][0] is Mood.CALM


def test_recv_gives_each_env_what_lock_step_would(pair):
    remote, local = pair
    local.reset(seed=2)
    expected = [local.step(actions(seed=step)) for step in range(12)]
    remote.reset()
    remote.send_reset(seed=2)
    taken = [-1] * 5
    while (left := sum(step < 12 for step in taken)) > 0:
        batch = remote.recv(min(left, 2), 3)
        assert min(left, 2) <= len(batch.env_ids) <= 3
        for row, env in enumerate(batch.env_ids):
            if taken[env] >= 0:
                observations, rewards, terminated, _, infos = expected[taken[env]]
                assert_same(batch.obs["place"][row], observations["place"][env])
                assert (batch.rewards[row], batch.terminated[row]) == (
                    rewards[env],
                    terminated[env],
                )
                assert batch.infos.get("time", [0] * 3)[row] == infos.get("time", [0] * 5)[env]
            taken[env] += 1
            if taken[env] < 12:
                remote.send({k: v[[env]] for k, v in actions(seed=taken[env]).items()}, [env])
    both(pair, lambda envs: tuple(envs.recv(0)))


def test_recv_does_not_wait_for_a_slow_env(envs, tmp_path):
    doom(envs, 4, tmp_path / "go")
    envs.send(actions())
    assert sorted(envs.recv(4).env_ids) == [0, 1, 2, 3]
    assert len(envs.recv(timeout=0.05).env_ids) == 0
    with pytest.raises(AlreadyPendingCallError, match="env 4"):
        envs.send(actions(2), [0, 4])
    with pytest.raises(NoAsyncCallError, match=naming(in_order(1, "sent"))):
        envs.recv(2)
    (tmp_path / "go").touch()
    while not len(ids := envs.recv(timeout=0).env_ids):
        pass
    assert ids.tolist() == [4]


def test_a_step_that_timed_out_is_still_pending(envs, tmp_path):
    doom(envs, 2, tmp_path / "go")
    envs.step_async(actions())
    with pytest.raises(ringstep.WorkerTimeout, match="still pending"):
        envs.step_wait(0.2)
    (tmp_path / "go").touch()
    assert envs.step_wait()[4]["time"].tolist() == [1] * 5


@pytest.mark.parametrize("first_ready", [False, True])
def test_an_envs_exception_has_its_type_and_the_callers_number(envs, first_ready):
    doom(envs, 3, "raise")
    with pytest.raises(KeyError, match="raised by env 3") as caught:
        (envs.send(actions()), envs.recv(5)) if first_ready else envs.step(actions())
    cause = str(caught.value.__cause__).splitlines()[0]
    assert cause.startswith("env 3: ") and mentions(cause, "step", "KeyError", "env 0 is no")
    if first_ready:
        assert sorted(envs.recv(4).env_ids) == [0, 1, 2, 4]
    with pytest.raises(ResetNeeded, match="env 3"):
        envs.step(actions())
    envs.reset(options={"reset_mask": np.arange(5) == 3})
    assert envs.step(actions())[0]["more"][0][3] == 1


def test_a_reset_cut_short_by_ctrl_c_leaves_no_wait_that_never_ends(envs, tmp_path):
    doom(envs, 4, tmp_path / "go")
    envs.send(actions())
    threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        envs.reset()
    (tmp_path / "go").touch()
    assert sorted(envs.recv(5).env_ids) == [0, 1, 2, 3, 4]  # as in a local pool
    with pytest.raises(NoAsyncCallError):
        envs.recv()
    envs.reset()
    assert envs.step(actions())[4]["time"].tolist() == [1] * 5


def test_a_refused_step_moves_no_node(envs):
    steps = envs.stats()["steps"]
    with pytest.raises(ValueError, match=naming("env 4:", 'action["push"]', "shape", "(3,)")):
        envs.step({"gear": [0] * 5, "push": [np.zeros(2)] * 4 + [np.zeros(3)]})
    assert envs.step(actions())[4]["time"].tolist() == [1] * 5
    assert envs.stats()["steps"] == steps + 5


def test_stats_have_a_local_pools_keys(pair):
    remote, local = (each.stats() for each in pair)
    assert remote.keys() == local.keys() and len(remote["worker_load"]) == 2


def test_the_pool_and_its_views_are_the_engines_own(envs):
    assert type(envs._session.pool.core) is _core.Pool and type(envs._session.view) is _core.View


def test_stats_count_as_a_local_pools_and_do_not_wait_for_a_step(pair, tmp_path):
    def counts(envs):
        envs.reset()
        before = envs.stats()
        envs.step(actions())
        envs.send(actions(2), [0, 4])
        envs.recv(2)
        return [
            envs.stats()[key] - before[key] for key in ("steps", "leased_batches", "copied_batches")
        ]

    assert both(pair, counts) == [7, 1, 1]
    remote = pair[0]
    doom(remote, 2, tmp_path / "go")
    remote.step_async(actions())
    assert remote.stats()["env_time"] > 0
    (tmp_path / "go").touch()
    remote.step_wait()


def test_results_come_from_the_nodes_while_the_caller_is_away(envs, monkeypatch, tmp_path):
    replies = spy_on_replies(monkeypatch)
    doom(envs, 4, tmp_path / "go")
    envs.send(actions())
    envs.recv(4)
    replies.clear()
    (tmp_path / "go").touch()
    # Besides its flag, the last reply has env 4's row.
    wait_until(lambda: any(len(reply) > 1 and reply[-1] == 0 for reply in replies))
    assert envs.recv().env_ids.tolist() == [4]


def spy_on_replies(monkeypatch):
    replies, wait = [], Actor._wait
    monkeypatch.setattr(Actor, "_wait", lambda *given: replies.append(got := wait(*given)) or got)
    return replies


def test_a_step_is_one_message_each_way_for_a_node_of_several_workers(monkeypatch):
    with RayVectorEnv(FACTORIES, num_workers=2) as envs:
        assert envs.num_workers == 4
        envs.reset()
        replies = spy_on_replies(monkeypatch)
        for _ in range(10):
            envs.step(actions())
        # A reply of one byte says only that the step is taking more than a second.
        assert len([reply for reply in replies if len(reply) > 1]) == 10 * 2


@pytest.mark.parametrize("num_workers", [0, 2])
def test_native_envs_equal_a_local_pools(num_workers):
    settings = {"max_episode_steps": 7, "num_workers": num_workers, "autoreset_mode": "SameStep"}
    on_ray = {"vectorization_mode": "ray", "vector_kwargs": {"num_nodes": 2}}
    with (
        ringstep.make_vec("ringstep/CartPole-v1", 999, **on_ray, **settings) as remote,
        ringstep.make_vec("ringstep/CartPole-v1", 999, **settings) as local,
    ):
        assert isinstance(remote, RayVectorEnv) and len(set(remote.node_ids)) == 2
        pair = remote, local
        both(pair, lambda envs: envs.reset(seed=0))
        both(pair, lambda envs: envs.set_attr("length", [0.4 + n / 999 for n in range(999)]))
        for _ in range(20):
            both(pair, lambda envs: envs.step(np.ones(999, int)))
        assert both(pair, lambda envs: envs.get_attr("length"))[998] == 0.4 + 998 / 999


def test_observations_too_large_for_a_message_of_rays_arrive():
    with ringstep.make_vec(PLUGIN, 2, vectorization_mode="ray", plan="", words=2**20) as envs:
        assert intact(envs.reset(seed=0)[0]).all()
        assert intact(envs.step(np.zeros(2, int))[0]).all()


def test_the_replacement_of_an_actor_is_seeded_as_a_local_workers():
    factories = FACTORIES[:4]
    with (
        RayVectorEnv(factories, max_restarts=1) as remote,
        ringstep.ShmVectorEnv(
            factories, num_workers=2, max_restarts=1, opaque_info="copy"
        ) as local,
    ):
        both((remote, local), lambda envs: envs.reset(seed=5))
        victims = [actor_of(remote, 3), remote.worker_pids[1], local.worker_pids[1]]
        for pid in victims:
            os.kill(pid, signal.SIGKILL)
        assert_ended(victims)
        infos = both((remote, local), lambda envs: envs.step(actions(4)))[4]
        assert infos["restarted"].tolist() == [False, False, True, True]
        for _ in range(8):
            both((remote, local), lambda envs: envs.step(actions(4)))


def test_a_pool_that_is_collected_on_its_own_thread_closes(monkeypatch, tmp_path):
    held = [RayVectorEnv(FACTORIES, num_nodes=1)]
    held[0].reset()
    held[0].envs[0].farewell = tmp_path / "closed"
    doom(held[0], 0, tmp_path / "go")
    held[0].step_async(actions())
    pids, wait = held[0].worker_pids, Actor._wait
    monkeypatch.setattr(Actor, "_wait", lambda *given: held.clear() or wait(*given))
    wait_until(lambda: not held)
    (tmp_path / "go").touch()
    assert_ended(pids)
    assert (tmp_path / "closed").exists()


def test_sys_exit_in_the_actor_itself_reaches_the_caller():
    with RayVectorEnv(FACTORIES, num_nodes=1, num_workers=0) as envs:
        with pytest.raises(SystemExit):
            envs.apply(lambda _: sys.exit(3))
        assert envs.get_attr("index") == (0, 1, 2, 3, 4)


def test_close_does_not_wait_for_an_env_that_hangs_in_the_actor_itself(caplog, tmp_path):
    envs = RayVectorEnv(FACTORIES, num_nodes=1, num_workers=0)
    envs.reset()
    [actor] = envs.apply(lambda _: os.getpid(), env_ids=[0])
    doom(envs, 0, tmp_path / "never")
    envs.send(actions())
    envs.close()
    assert mentions(caplog.text, "envs 0-4:", "node", "silent", "5 s")
    assert_ended([actor])


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match=naming(in_order("3 nodes", 2), "cluster")):
        RayVectorEnv(FACTORIES, num_nodes=3)
    with pytest.raises(ValueError, match="opaque_info"):
        RayVectorEnv(FACTORIES, opaque_info="remote")
    with pytest.raises(ValueError, match=naming("connected", "address=")):
        RayVectorEnv(FACTORIES, address="127.0.0.1:1")
    with pytest.raises(ZeroDivisionError, match="raised by env 1"):
        RayVectorEnv([FACTORIES[0], lambda: 1 / 0], num_workers=0)
    with pytest.raises(ValueError, match=naming("built-in", "ringstep/Nothing-v0")):
        ringstep.make_vec("ringstep/Nothing-v0", 2, vectorization_mode="ray")


def test_a_module_that_a_node_lacks_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "only_here", module := types.ModuleType("only_here"))
    with pytest.raises(RuntimeError, match=naming("node", "module", "only_here")) as caught:
        RayVectorEnv([lambda: module.Env()])
    assert isinstance(caught.value, ringstep.Error)


def assert_ended(pids):
    def running(pid):
        with contextlib.suppress(psutil.NoSuchProcess):
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE

    for _ in range(1200):
        if not any(map(running, pids)):
            return
        time.sleep(0.05)
    pytest.fail(f"some of {pids} are still running")


def test_a_hung_env_times_out_and_does_not_hold_up_close(tmp_path):
    envs = RayVectorEnv(FACTORIES, worker_timeout=3)
    pids = envs.worker_pids
    envs.reset()
    envs.envs[0].farewell = tmp_path / "closed"
    doom(envs, 3, tmp_path / "go")
    doom(envs, 4, tmp_path / "never")
    facts = naming("env 3:", re.compile(r"pid \d+"), "envs 2-4")
    with pytest.raises(ringstep.WorkerTimeout, match=facts):
        envs.step(actions())
    (tmp_path / "go").touch()
    with pytest.raises(ringstep.WorkerTimeout, match="still pending"):
        envs.step_wait(0.1)
    envs.close(timeout=2)
    assert (tmp_path / "closed").exists()
    assert_ended(pids)
    with pytest.raises(ringstep.Error, match="closed"):
        envs.reset()


def actor_of(envs, env):
    [pid] = envs.apply(lambda _: os.getppid(), env_ids=[env])
    return pid


def test_lost_workers_and_actors_share_max_restarts(caplog):
    with RayVectorEnv(FACTORIES, max_restarts=2, worker_timeout=60) as envs:
        envs.reset(seed=0)
        doom(envs, 3, "die")
        assert envs.step(actions())[4]["restarted"].tolist() == [False] * 2 + [True] * 3
        assert mentions(caplog.text, "env 3:", "worker")
        envs.reset(seed=0)

        # An actor that has stopped is lost too, though Ray sees nothing wrong with it.
        frozen = actor_of(envs, 0)
        os.kill(frozen, signal.SIGSTOP)
        envs.send(actions(1), [1])
        envs._session.pool.launcher.actors[0].patience = 1  # In place of a wait of 330 s.
        batch = envs.recv()
        assert batch.env_ids.tolist() == [1] and batch.truncated[0] and batch.infos["restarted"][0]
        assert_ended([frozen])

        doom(envs, 4, "die")
        for _ in range(2):
            facts = naming("env 4", "2 restarts", "max_restarts")
            with pytest.raises(ringstep.WorkerDied, match=facts):
                envs.step(actions())
        assert envs.stats()["restarts"] == 2


def test_workers_have_the_scripts_ids_and_modules_that_it_loaded_by_path(monkeypatch, tmp_path):
    (tmp_path / "file.py").write_text(
        "import gymnasium as gym\nfrom ray_envs import Varied\n"
        "gym.register('ByPath-v0', 'by_path:Varied', kwargs={'index': 1}, disable_env_checker=True)"
    )
    spec = importlib.util.spec_from_file_location("by_path", tmp_path / "file.py")
    monkeypatch.setitem(sys.modules, "by_path", module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    gym.spec("ByPath-v0").kwargs["index"] = 5
    for workers in (0, 1):
        with RayVectorEnv([lambda: gym.make("ByPath-v0")] * 2, 1, num_workers=workers) as envs:
            assert envs.get_attr("index") == (5, 5)
    del gym.registry["ByPath-v0"]


def test_workers_have_what_the_script_changed_in_a_module(monkeypatch, tmp_path):
    def look(env):
        settings = __import__("far_settings")
        return settings.WIND, settings.TABLE.argmax(), settings.HUGE.argmax()

    (tmp_path / "far_settings.py").write_text(
        "from numpy import zeros\nWIND, TABLE, HUGE = 0, zeros(10**6), zeros(10**7)"
    )
    monkeypatch.syspath_prepend(tmp_path)
    settings = __import__("far_settings")
    monkeypatch.setitem(sys.modules, "far_settings", sys.modules.pop("far_settings"))
    settings.WIND = settings.TABLE[7] = 3
    with RayVectorEnv(FACTORIES[:2], num_workers=1) as envs:
        assert envs.apply(look) == [(3, 7, 0)] * 2
    settings.HUGE[1] = 1
    with (
        RayVectorEnv(FACTORIES[:2], num_workers=1) as envs,
        pytest.raises(TypeError, match=r"far_settings\.HUGE.*initializer="),
    ):
        envs.apply(look)


def test_an_array_over_shared_memory_is_refused(tmp_path):
    table = np.memmap(tmp_path / "table", np.uint8, "w+", shape=4)
    with pytest.raises(TypeError, match="another machine"):
        RayVectorEnv([lambda: Varied(table[0])])


def test_a_spec_opens_the_same_pool_on_ray_again():
    on_ray = {"vectorization_mode": "ray", "vector_kwargs": {"num_nodes": 1}}
    with ringstep.make_vec("Pendulum-v1", 2, g=1.6, num_workers=0, **on_ray) as envs:
        spec = envs.spec
    with ringstep.make_vec(spec) as envs:
        assert len(set(envs.node_ids)) == 1 and envs.get_attr("g") == (1.6, 1.6)
    assert gym.make_vec(spec).get_attr("g") == (1.6, 1.6)


class Unreliable:
    """In place of an actor's `exchange`: it fails in these ways, one for each request."""

    def __init__(self, method, failures):
        self._method, self._failures = method, iter(failures)

    def remote(self, *arguments):
        when, error = next(self._failures, (None, None))
        if when == "sending":
            raise error
        reply = self._method.remote(*arguments) if when != "before" else None
        return reply if error is None else ray.put(error)  # Ray raises an error that it finds.


def make_unreliable(monkeypatch, envs, failures):
    actor = envs._session.pool.launcher.actors[0]
    unreliable = Unreliable(actor._handle.exchange, failures)
    monkeypatch.setattr(actor, "_call", lambda _, *given: Actor._call(actor, unreliable, *given))


def test_a_message_is_run_once_though_its_actor_or_the_object_store_falters(pair, monkeypatch):
    away = ray.exceptions.ActorUnavailableError("the network is down", None)
    full = ray.exceptions.ObjectStoreFullError("no room")
    failures = [("before", away), ("after", away), ("sending", full), ("after", full), (None, None)]
    both(pair, lambda envs: envs.reset(seed=0))
    make_unreliable(monkeypatch, pair[0], [*failures, ("after", away)])
    for step in range(3):
        both(pair, lambda envs, step=step: envs.step(actions(seed=step)))


def test_a_setback_that_lasts_ends_in_an_error_that_names_it(monkeypatch):
    monkeypatch.setattr("ringstep._pool.launchers.ray_actor.GRACE", 1)
    with RayVectorEnv(FACTORIES, num_nodes=1, num_workers=0) as envs:
        full = ray.exceptions.ObjectStoreFullError("no room")
        make_unreliable(monkeypatch, envs, itertools.repeat(("sending", full)))
        facts = naming("1 s", "ObjectStoreFullError: no room")
        with pytest.raises(ringstep.WorkerDied, match=facts):
            envs.reset()


SUSPENDED = """if True:
    import os, signal, sys, time, ray
    from ray_envs import Varied
    from ringstep.ray import RayVectorEnv

    ray.init(sys.argv[1], log_to_driver=False)
    with RayVectorEnv([lambda: Varied(0)], num_workers=0) as envs:
        envs._session.pool.launcher.actors[0].patience = 3
        [actor] = envs.apply(lambda _: os.getpid())
        os.kill(actor, signal.SIGSTOP)
        envs.reset_async()
        time.sleep(0.2)
        print(actor, flush=True)
        os.kill(os.getpid(), signal.SIGSTOP)
        time.sleep(0.7)
        os.kill(actor, signal.SIGCONT)
        envs.reset_wait()
"""


def test_time_in_which_the_job_is_suspended_is_no_silence(cluster):
    command = [sys.executable, "-c", SUSPENDED, cluster.address]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as job:
        assert job.stdout.readline()
        wait_until(lambda: psutil.Process(job.pid).status() == psutil.STATUS_STOPPED)
        time.sleep(4)
        job.send_signal(signal.SIGCONT)
        assert job.wait() == 0


def test_a_replacement_needs_no_working_directory(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", [*sys.path, "relative"])
    monkeypatch.chdir(tmp_path)
    with RayVectorEnv(FACTORIES, num_nodes=1, num_workers=1, max_restarts=1) as envs:
        envs.reset(seed=0)
        tmp_path.rmdir()
        os.kill(*(actor := envs.apply(lambda _: os.getppid(), env_ids=[0])), signal.SIGKILL)
        assert_ended(actor)
        assert envs.step(actions())[4]["restarted"].all()


def test_workers_inherit_rays_niceness_and_place_before_the_oom_killer(envs):
    def look(env):
        return os.nice(0), int(Path("/proc/self/oom_score_adj").read_text())

    assert envs.apply(look, env_ids=[0]) == [(min(os.nice(0) + 15, 19), 1000)]


def test_a_lost_node_is_a_dead_worker(cluster, pair, tmp_path):
    """This takes a node from the cluster, so it comes last."""
    [node] = cluster.worker_nodes
    unprotected, local = pair
    with RayVectorEnv(FACTORIES, autoreset_mode="SameStep", max_restarts=1) as envs:
        lost = np.array(envs.node_ids) == node.node_id
        workers = envs.apply(lambda _: os.getpid(), env_ids=lost.nonzero()[0])
        reference = as_sb3(local).as_gymnasium("SameStep")
        for each in (envs, reference):
            each.set_attr("gravity", [1, 2, 3, 4, 5])
            each.set_autoreset(options={"level": 9})
            each.reset(seed=0)
        unprotected.reset()
        doom(envs, lost.argmax(), tmp_path / "never")
        envs.step_async(actions())
        cluster.remove_node(node, allow_graceful=False)

        _, rewards, terminated, truncated, infos = envs.step_wait()
        assert infos["restarted"].tolist() == lost.tolist()
        assert truncated[lost].all() and not terminated[lost].any() and not rewards[lost].any()
        assert infos["_final_obs"][lost].all() and set(infos["options"][lost]) == {"{'level': 9}"}
        assert_same(rewards[~lost], reference.step(actions())[1][~lost])
        assert node.node_id not in envs.node_ids and envs.stats()["restarts"] == 1
        assert_ended(workers)
        both((envs, reference), lambda each: each.reset(seed=1))
        both((envs, reference), lambda each: each.step(actions()))

    for _ in range(2):
        facts = naming(re.compile(r"envs \d"), "node", node.node_id[:8])
        with pytest.raises(ringstep.WorkerDied, match=facts):
            unprotected.step(actions())
