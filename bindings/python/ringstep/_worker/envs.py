"""Builds a worker's envs, and serves calls and unusual results. C++ makes the steps."""

import contextlib
import functools
import itertools
import os
import pickle
import reprlib
import traceback
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from ringstep import _core
from ringstep._checks.env_writes import BuiltEnv
from ringstep._checks.isolation import UNBUILT, CheckOptions, Intercepted, IsolationChecker
from ringstep._codec import key_order, passthrough, space_tree
from ringstep._codec.key_order import Nesting
from ringstep._codec.objects import own_attribute
from ringstep._codec.rewards import Rewards, flag
from ringstep._codec.tensor_specs import tensor_specs
from ringstep._core import NodeKind, Verb
from ringstep._errors import BadState, BadType, BadValue, warn
from ringstep._sharing import messages
from ringstep._state import generators, registry
from ringstep._state.external_state import ExternalState
from ringstep._state.initial_env import reachable_sample
from ringstep._state.replay import Recorder
from ringstep._state.snapshot_context import SnapshotContext
from ringstep._system import global_generators
from ringstep._system.handles import CheckedHandle
from ringstep._worker import verbs
from ringstep._worker.changes import name_of_change
from ringstep._worker.earlier_files import EarlierFiles
from ringstep._worker.exceptions import LocalException, describe_exception, exit_at_once
from ringstep._worker.loading import Inherited, load_factories
from ringstep._worker.max_concurrency import Permits
from ringstep._worker.script import debugging, imports, log_records, prints
from ringstep._worker.worker_hooks import WorkerHooks

Description = tuple[dict[str, Any], space_tree.Node, space_tree.Node]  # the spec, and both trees


class PythonEnvs:
    """One worker's envs. The engine resets and steps the items of `steppers`.

    It sets `post`; `set_queued`, which says that an env waits for its turn or begins an operation;
    and two of the pool's options.
    `local`: they run in the caller's process. `may_exit`: an env's sys.exit ends the process.
    """

    hosted = False
    post: Callable[[bytes, bool], bool]
    set_queued: Callable[[bool], None]
    seeds_globals: bool
    restarts: bool
    changing_call = ""  # the name of the latest call, if a replacement must make up for it
    rewards: Rewards
    flag = staticmethod(flag)
    in_order = staticmethod(key_order.in_order)
    repeat_overflow = staticmethod(passthrough.repeat_overflow)

    def __init__(self, local: bool, may_exit: bool, inherited: Inherited | None = None) -> None:
        self.hooks = WorkerHooks(local)
        self.steppers: list[Any] = []
        self.preserved: passthrough.Preserved | None = None
        self.local, self._may_exit, self._inherited = local, may_exit, inherited or Inherited()
        self._pid = os.getpid()
        self._envs: list[Any] = []
        self._cores: set[int] = set()
        self._factories: list[Callable[..., Any]] = []
        self._for_sb3 = self._caller_is_python = False
        self._permits = 0
        file = self._inherited.permits  # It is noted now, before any env's code can close it.
        self._permit_file = None if file is None else CheckedHandle(file)
        self._checker: IsolationChecker | None = None
        self._raised: deque[LocalException] = deque()
        self._contexts: list[SnapshotContext] = []
        self._verdicts: dict[int, dict[Any, bool]] = defaultdict(dict)  # see name_of_change

    def load(self, config: dict[str, Any], first: int, count: int) -> None:
        self._earlier_files = EarlierFiles(config["pool_age"]) if "pool_age" in config else None
        self.hooks.first_env, self._pool = first, config.get("pool", "")
        forked = self._inherited.factories is not None
        inherits = "preserved" in config and count == 1
        self.generators = generators.Generators(
            count, self.local, self.seeds_globals, forked, inherits
        )
        if not self.local:
            imports.watch("torch".__eq__, self.generators.importing_torch)
        self._external_state = ExternalState(count == 1, self.local)
        if "id" in config:
            make = functools.partial(gym.make, config["id"], **config["keywords"])
            self._factories = [make] * count
            return
        self.hooks.opaque_info, self._for_sb3 = config["opaque_info"], config["for_sb3"]
        self._caller_is_python = True
        self._raised = deque(maxlen=count)
        if not self.local:
            messages.connect(self.post)
        if "preserved" in config:
            self.preserved = passthrough.Preserved(*config["preserved"])
            self._permits = config["permits"]
            self.hooks.pickles_deep_infos, self.hooks.sends_handles = True, not self.local
            self.hooks.protocol = pickle.DEFAULT_PROTOCOL
        self._factories = load_factories(config, self.hooks.received, self._inherited)
        checks = CheckOptions(*config["checks"]) if "checks" in config else None
        if checks is not None and (count > 1 or checks.even_alone) and not self.hosted:
            sent = list(config.get("factories", {}).values())
            self._checker = IsolationChecker(
                checks, first, count, all(each == sent[0] for each in sent)
            )

    def build(self, index: int) -> None:
        make, in_pool = self._factories[index], self.hooks.first_env + index
        with self.generators.building(index, in_pool):
            env = make() if self._checker is None else self._checker.build(index, make)
        if env is UNBUILT:
            return
        if self._for_sb3 and not isinstance(env, gym.Env):
            from stable_baselines3.common.vec_env.patch_gym import _patch_env

            env = _patch_env(env)
        self._check(env)
        log_records.attach()
        if self._earlier_files is not None:
            self._earlier_files.resume(env, is_last=index == len(self._factories) - 1)
        core = id(_innermost(env))
        if core in self._cores:
            raise BadValue(
                "its factory returned the very object that another env is; make a new env in "
                "each call, as `lambda: gym.make(...)` does"
            )
        self._cores.add(core)
        if in_pool == 0 and not self.local and self._earlier_files is None:
            self._suggest_native_pool(_innermost(env))
        self._envs.append(env)
        self._first = self._envs[0]  # what has the spaces of the first env
        if not self.hosted:
            self._contexts.append(SnapshotContext(env, make, external=self._external_state))
        if self._checker is not None:
            initial = self._contexts[index].initial
            held = functools.partial(reachable_sample, [env], False)
            self._checker.add(index, BuiltEnv(make, initial.classes, initial.functions, held))
        if self._permit_file is not None:
            permits = Permits(in_pool, self._permit_file, self._permits, self.set_queued)
            env = Intercepted(env, permits.run)
        self.steppers.append(env)
        if self._checker is not None and len(self.steppers) == len(self._factories):
            self._checker.check_steps(self.steppers)

    def _check(self, env: Any) -> None:
        check_env(env)

    def _suggest_native_pool(self, core: Any) -> None:
        if not hasattr(type(core), "_pool_call"):
            return
        call = core._pool_call()
        messages.post(
            warn,
            "these are native envs, but each is stepped through Python, which is much slower. "
            f"Call {f'ringstep.sb3.as_sb3({call})' if self._for_sb3 else call} instead, and put "
            f"vector wrappers{', such as VecMonitor,' * self._for_sb3} on the result.",
        )

    def describe(self) -> Description:
        self._external_state.note_first_values()
        env = self._envs[0]
        declared = self.preserved is None and verbs.has(env, "reward_space")
        space = verbs.read(env, "reward_space") if declared else None
        self.rewards = Rewards(env, space, may_differ=self._caller_is_python)
        return self._describe(None, None)

    def describe_like(self, nestings: bytes, reward_shape: NDArray[np.int64]) -> Description:
        """Again, with env 0's keys in its order, as far as these envs have the same."""
        if self._caller_is_python:
            self.rewards.adapt(tuple(reward_shape.tolist()))
        like = _core.decode(nestings, self.hooks) if nestings else (None, None)
        spec, observation, action = self._describe(*like)
        if (observation.nesting(), action.nesting()) == like:
            spec["nesting"] = nestings  # Equal keys may have different pickles.
        return spec, observation, action

    def _describe(self, observation_like: Nesting, action_like: Nesting) -> Description:
        env, preserved = self._first, self.preserved
        observation = passthrough.observation_tree(
            env.observation_space, preserved, observation_like
        )
        action = passthrough.action_tree(env.action_space, preserved, action_like)
        self._observation = observation
        nestings = observation.nesting(), action.nesting()
        each_bound = not self._caller_is_python  # which gets the spaces themselves
        spec = {
            "observations": tensor_specs(observation, each_bound),
            "actions": tensor_specs(action, each_bound),
            "reward_shape": np.array(self.rewards.declared, np.int64),
            "uncast_actions": True,
            "nesting": b"" if nestings == (None, None) else _core.encode(nestings, self.hooks),
        }
        return spec, observation, action

    def refuse_nesting(self) -> NoReturn:
        env = self._first
        raise BadState(
            f"its observation space is {env.observation_space} and its action space is "
            f"{env.action_space}, and those of env 0 were expected, which have other keys or items"
        )

    def adapt(self, action_is_tensor: bool) -> tuple[space_tree.Node, space_tree.Node]:
        """The trees for a SubprocVecEnv whose env 0 has other spaces than these envs."""
        self._observation = passthrough.no_observation()
        kind = NodeKind.TENSOR if action_is_tensor else NodeKind.VALUE
        return self._observation, space_tree.Node(kind, "action", None)

    def with_overflow(self, result: tuple[Any, ...], observation_fits: bool) -> tuple[Any, ...]:
        assert self.preserved is not None
        return passthrough.with_overflow(
            result, observation_fits, self._observation, self.preserved
        )

    def call(self, index: int, verb: Verb, arguments: tuple[Any, ...], value: Any) -> Any:
        self.changing_call = ""
        if verb == Verb.FETCH:
            if arguments[0] not in self.hooks.kept:
                raise BadState("the object went with a worker that has been replaced")
            return self.hooks.kept[arguments[0]]
        if verb == Verb.SET and arguments[0] == registry.SETTING:
            return registry.adopt(value)
        self.generators.core.enter(index)
        with (
            self._noting_change(index, verb, arguments, value),
            self._watching(index, verb, arguments),
        ):
            result = verbs.run(self._envs[index], verb, arguments, value)
        is_whole = self.preserved is not None and verb in (Verb.GET, Verb.CALL, Verb.INVOKE)
        return passthrough.OnePickle(result) if is_whole else result

    def _watching(
        self, index: int, verb: Verb, arguments: Any
    ) -> contextlib.AbstractContextManager[None]:
        if self._checker is None:
            return contextlib.nullcontext()
        classes = self._contexts[index].initial.classes
        return self._checker.calling(index, classes, verbs.name_or_function(verb, arguments))

    def _noting_change(
        self, index: int, verb: Verb, arguments: Any, value: Any
    ) -> contextlib.AbstractContextManager[None]:
        classes = self._contexts[index].initial.layer_classes if self._contexts else []
        is_replayed = any(issubclass(each, Recorder) for each in classes)
        if classes and (self.restarts or is_replayed):
            env, verdicts = self._envs[index], self._verdicts[index]
            self.changing_call = name_of_change(env, verb, arguments, verdicts)
        if is_replayed and (self.changing_call or verb == Verb.SET):
            return self.states.note_call(index, verb, arguments, value)  # type: ignore[no-any-return]
        return contextlib.nullcontext()

    def close(self, index: int) -> None:
        try:
            if index < len(self._envs):
                self.generators.core.enter(index)
                if hasattr(self._envs[index], "close"):
                    self._envs[index].close()
        except Exception:
            if self.preserved is None:
                raise
            traceback.print_exc()  # The drop-ins' originals close on.
        finally:
            if not self.local:
                prints.flush()

    def close_all(self) -> None:
        for index in range(len(self._envs)):
            self.close(index)

    def seed_globals(self, seed: int) -> None:
        """At a seeded reset of all envs, and as a replacement starts."""
        if self.hosted:  # Its rows share the process's generators.
            global_generators.seed_all(seed)
        else:
            self.generators.seed_all_once(seed)

    @functools.cached_property
    def states(self) -> Any:
        from ringstep._worker.states import States  # Here, since most workers never need it.

        begin_operation = functools.partial(self.set_queued, False)
        return States(self._envs, self._contexts, self.generators, self._pool, begin_operation)

    def unpack(self, result: Any, count: int) -> tuple[Any, ...]:
        if isinstance(result, list) and len(result) == count:
            return tuple(result)
        if np.iterable(result) and not isinstance(result, Mapping):
            parts = tuple(itertools.islice(result, count + 1))
            # An observation alone may have the right length too, but does not end in an info.
            if len(parts) == count and hasattr(parts[-1], "items"):
                return parts
        expected = "(obs, info)" if count == 2 else "(obs, reward, terminated, truncated, info)"
        raise BadValue(f"it returned {reprlib.repr(result)} instead of {expected}")

    def info(self, value: Any) -> dict[Any, Any]:
        if not hasattr(value, "items"):
            raise BadType(f"the info is {reprlib.repr(value)} instead of a dict")
        return dict(value.items())

    def explain(self, error: BaseException, is_stop: bool) -> tuple[Any, ...]:
        """An exception as `describe_exception` gives it.

        A stop needs no pickle: see interruptions.hpp.
        """
        in_child = os.getpid() != self._pid  # of an env's fork; it is about to be ended
        exits = in_child or (self._may_exit and not debugging.has_quit(error))
        if isinstance(error, SystemExit) and exits:
            exit_at_once(error)
        if in_child:
            traceback.print_exception(error)
        if not self.local:
            return describe_exception(debugging.explained(error), self.hooks.known, None)
        self._raised.append(LocalException(None if is_stop else error))
        return describe_exception(error, self.hooks.known, self._raised[-1])


def check_env(env: Any) -> None:
    needed = ("reset", "step", "observation_space", "action_space")
    if isinstance(env, type) or not all(hasattr(env, name) for name in needed):
        raise BadType(f"its factory returned {reprlib.repr(env)}, which is not an env")


def _innermost(env: Any) -> Any:
    core = getattr(env, "unwrapped", env)
    # shimmy's adapter for an old gym env is new each time, and `unwrapped` stops at it.
    old = own_attribute(core, "gym_env", core)
    return getattr(old, "unwrapped", old)
