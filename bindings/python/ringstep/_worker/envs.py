"""Builds a worker's envs, and serves calls and unusual results. C++ makes the steps."""

import contextlib
import functools
import os
import random
import reprlib
import sys
import traceback
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from ringstep._codec import space_tree
from ringstep._core import NodeKind, Verb
from ringstep._errors import BadState, BadType, BadValue
from ringstep._worker import verbs
from ringstep._worker.exceptions import describe_exception, exit_at_once
from ringstep._worker.hooks import WorkerHooks


class PythonEnvs:
    """One worker's envs.

    `local`: they run in the caller's process. `may_exit`: an env's sys.exit ends the process.
    """

    def __init__(self, local: bool, may_exit: bool) -> None:
        self.hooks = WorkerHooks(local)
        self._local, self._may_exit = local, may_exit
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

    def describe(self) -> tuple[dict[str, Any], space_tree.Node, space_tree.Node, space_tree.Node]:
        env = self._envs[0]
        observation = space_tree.tree_of(env.observation_space, "observation")
        action = space_tree.tree_of(env.action_space, "action")
        declared = verbs.has(env, "reward_space")
        shape = getattr(verbs.read(env, "reward_space"), "shape", ()) if declared else ()
        reward = gym.spaces.Box(-np.inf, np.inf, shape or (), np.float64)
        spec = {
            "observations": space_tree.tensor_specs(observation),
            "actions": space_tree.tensor_specs(action),
            "reward_shape": np.array(reward.shape, np.int64),
            "uncast_actions": True,
        }
        label = (
            "the reward" if declared else "the reward (a scalar unless the env has a reward_space)"
        )
        return spec, observation, action, space_tree.tree_of(reward, label)

    def call(self, index: int, verb: Verb, arguments: tuple[Any, ...], value: Any) -> Any:
        if verb == Verb.SET:
            return verbs.write(self._envs[index], value, *arguments)
        if verb != Verb.FETCH:
            return verbs.VERBS[verb](self._envs[index], *arguments)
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
        node = space_tree.Node(NodeKind.TENSOR, name, gym.spaces.Box(0, 1, (), np.bool_))
        return bool(node.coerce(value))

    def info(self, value: object) -> dict[Any, Any]:
        if not isinstance(value, Mapping):
            raise BadType(f"the info is {reprlib.repr(value)} instead of a dict")
        return dict(value)

    def explain(self, error: BaseException) -> tuple[bytes, ...]:
        """An exception as its type's name, message, traceback and pickle."""
        in_child = os.getpid() != self._pid  # of an env's fork; it is about to be ended
        if isinstance(error, SystemExit) and (in_child or self._may_exit):
            exit_at_once(error)
        if in_child:
            traceback.print_exception(error)
        return describe_exception(error, self.hooks)


def _innermost(env: Any) -> Any:
    core = getattr(env, "unwrapped", env)
    # shimmy's adapter for an old gym env is new each time, and `unwrapped` stops at it.
    old = getattr(core, "__dict__", {}).get("gym_env", core)
    return getattr(old, "unwrapped", old)
