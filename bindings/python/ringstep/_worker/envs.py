"""The Python side of a worker: it builds the envs and serves what is rare. C++ steps them."""

import contextlib
import functools
import itertools
import os
import random
import reprlib
import secrets
import sys
import traceback
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from ringstep import _pickling, _spaces, _verbs
from ringstep._errors import BadState, BadType, BadValue
from ringstep._values import Hooks


class WorkerHooks(Hooks):
    def __init__(self, local: bool) -> None:
        self.received: set[type] = set()
        super().__init__(_pickling.Everything() if local else self.received)
        self.opaque_info = "name"  # A caller in another language cannot fetch or release.
        self.first_env = 0
        self.kept: dict[int, object] = {}
        # An id from before a restart must not find another object.
        self._serials = itertools.count(secrets.randbits(32))

    def loads(self, data: bytes) -> Any:
        return _pickling.loads(data, self.received)

    def stand_in(self, obj: object, key: object) -> bytes | tuple[int, str]:
        """What goes into an info for an opaque object: its pickle, or a Remote's id and label."""
        if self.opaque_info == "copy":
            return self.dumps(obj)
        remote_id = (next(self._serials) & 0xFFFFFFFF) << 32 | self.first_env
        if self.opaque_info == "remote":
            self.kept[remote_id] = obj
        return remote_id, f"the {type(obj).__qualname__} under the info key {key!a}"

    def release(self, remote_id: int) -> None:
        self.kept.pop(remote_id, None)


class Host:
    """`local`: the envs run in the caller's own process."""

    def __init__(self, local: bool) -> None:
        self.hooks = WorkerHooks(local)
        self._local = local
        self._pid = os.getpid()
        self._envs: list[Any] = []
        self._cores: set[int] = set()
        self._factories: list[Callable[[], Any]] = []
        self._for_sb3 = False

    def load(self, config: dict[str, Any], first: int, count: int) -> None:
        self.hooks.first_env = first
        if "id" in config:
            self._factories = [
                functools.partial(gym.make, config["id"], **config["keywords"])
            ] * count
            return
        self.hooks.opaque_info, self._for_sb3 = config["opaque_info"], config["for_sb3"]
        if not self._local:
            sys.argv[:] = config["argv"]
            self._register(config["specs"])
        pickles = config["factories"]
        self._factories = [self.hooks.loads(pickles[index]) for index in config["indices"]]

    def _register(self, specs: list[bytes]) -> None:
        # A module that a factory imports may register the same ids again.
        warnings.filterwarnings("ignore", ".*Overriding environment")
        for data in specs:
            # A spec that cannot be loaded here matters only if it is used, and then make() says so.
            with contextlib.suppress(Exception):
                spec = self.hooks.loads(data)
                gym.registry[spec.id] = spec

    def build(self, index: int) -> Any:
        env = self._factories[index]()
        if self._for_sb3 and not isinstance(env, gym.Env):
            from stable_baselines3.common.vec_env.patch_gym import _patch_env

            env = _patch_env(env)
        needed = ("reset", "step", "observation_space", "action_space")
        if isinstance(env, type) or not all(hasattr(env, name) for name in needed):
            raise BadType(f"its factory returned {reprlib.repr(env)}, which is not an env")
        core = id(_innermost(env))
        if core in self._cores:
            raise BadValue(
                "its factory returned the very object that another env is; make a new env in "
                "each call, as `lambda: gym.make(...)` does"
            )
        self._cores.add(core)
        self._envs.append(env)
        return env

    def describe(self) -> tuple[dict[str, Any], _spaces.Node, _spaces.Node, _spaces.Node]:
        env = self._envs[0]
        observation = _spaces.tree_of(env.observation_space, "observation")
        action = _spaces.tree_of(env.action_space, "action")
        declared = _verbs.VERBS["has"](env, "reward_space")
        shape = getattr(_verbs.VERBS["get"](env, "reward_space"), "shape", ()) if declared else ()
        reward = gym.spaces.Box(-np.inf, np.inf, shape or (), np.float64)
        spec = {
            "observations": _spaces.tensor_specs(observation),
            "actions": _spaces.tensor_specs(action),
            "reward_shape": np.array(reward.shape, np.int64),
            "uncast_actions": True,
        }
        label = (
            "the reward" if declared else "the reward (a scalar unless the env has a reward_space)"
        )
        return spec, observation, action, _spaces.tree_of(reward, label)

    def call(self, index: int, request: list[Any], value: Any) -> Any:
        verb, *arguments = request
        if verb == "set":
            return _verbs.write(self._envs[index], value, *arguments)
        if verb != "fetch":
            return _verbs.VERBS[verb](self._envs[index], *arguments)
        if arguments[0] not in self.hooks.kept:
            raise BadState("the object went with a worker that has been replaced")
        return self.hooks.kept[arguments[0]]

    def close(self, index: int) -> None:
        if hasattr(self._envs[index], "close"):
            self._envs[index].close()

    def seed_globals(self, seed: int) -> None:
        random.seed(seed)
        np.random.seed(divmod(seed, 2**32))

    def unpack(self, result: Any, count: int) -> tuple[Any, ...]:
        if isinstance(result, list) and len(result) == count:
            return tuple(result)
        expected = "(obs, info)" if count == 2 else "(obs, reward, terminated, truncated, info)"
        raise BadValue(f"it returned {reprlib.repr(result)} instead of {expected}")

    def flag(self, value: object, name: str) -> bool:
        node = _spaces.Node(_spaces.TENSOR, name, gym.spaces.Box(0, 1, (), np.bool_))
        return bool(node.coerce(value))

    def info(self, value: object) -> dict[Any, Any]:
        if not isinstance(value, Mapping):
            raise BadType(f"the info is {reprlib.repr(value)} instead of a dict")
        return dict(value)

    def explain(self, error: BaseException) -> tuple[bytes, ...]:
        """An exception as its type's name, message, traceback and pickle."""
        in_child = os.getpid() != self._pid  # of an env's fork; it is about to be ended
        if isinstance(error, SystemExit) and (in_child or not self._local):
            _exit(error)
        if in_child:
            traceback.print_exception(error)
        for own, base in ((BadValue, ValueError), (BadType, TypeError), (BadState, RuntimeError)):
            if type(error) is own:
                return base.__name__.encode(), str(error).encode(errors="replace"), b"", b""
        message, pickled = "<its __str__ failed>", b""
        with contextlib.suppress(Exception):
            message = str(error)
        with contextlib.suppress(Exception):
            pickled = self._pickle(error)
        texts = type(error).__name__, message, "".join(traceback.format_exception(error))
        return (*(text.encode(errors="replace") for text in texts), pickled)

    def _pickle(self, error: BaseException) -> bytes:
        data = self.hooks.dumps(error)
        with contextlib.suppress(Exception):
            if str(_pickling.loads(data)) == str(error):
                return data
        # Its constructor does not take its args back, so go round the constructor.
        return self.hooks.dumps(_Bare(error))


def _innermost(env: Any) -> Any:
    core = getattr(env, "unwrapped", env)
    # shimmy's adapter for an old gym env is new each time, and `unwrapped` stops at it.
    old = getattr(core, "__dict__", {}).get("gym_env", core)
    return getattr(old, "unwrapped", old)


def _bare_exception(cls: type[BaseException], args: Any, state: dict[str, Any]) -> BaseException:
    error = cls.__new__(cls)
    error.args = args
    error.__dict__.update(state)
    return error


class _Bare:
    def __init__(self, error: BaseException) -> None:
        self._error = error

    def __reduce__(self) -> tuple[Any, ...]:
        return _bare_exception, (type(self._error), self._error.args, vars(self._error))


def _exit(request: SystemExit) -> None:
    """Ends the worker at once: the interpreter's own exit would wait for the env's threads."""
    code = request.code or 0
    with contextlib.suppress(Exception):
        if not isinstance(code, int):
            print(code, file=sys.stderr)
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(code & 0xFF if isinstance(code, int) else 1)
