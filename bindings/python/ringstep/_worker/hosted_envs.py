"""A worker whose envs are the rows of one vector env. src/hosted_group.cpp drives it."""

import functools
import logging
import reprlib
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorWrapper
from numpy.typing import NDArray

from ringstep import _core
from ringstep._codec import space_tree
from ringstep._codec.batched_infos import infos_by_env
from ringstep._core import NodeKind, Verb
from ringstep._errors import BadType, BadValue
from ringstep._worker import verbs
from ringstep._worker.envs import PythonEnvs
from ringstep._worker.vector_entry_point import is_atari, seed_for, seeds_each_env, takes_mask

Infos = list[dict[Any, Any]] | None
_SPACES = ("observation_space", "action_space")


def _require_tensors(leaf: space_tree.Node) -> None:
    if leaf.kind == NodeKind.VALUE or 0 in leaf.space.shape:
        raise BadValue(
            f"the space of {leaf.label} is {leaf.space}, and a vector env in a worker needs arrays "
            "of a fixed size that is not 0. Leave out vectorization_mode"
        )


class HostedEnvs(PythonEnvs):
    """To the base class, the vector env is the worker's only env."""

    hosted = True
    mode: _core.AutoresetMode

    def load(self, config: dict[str, Any], first: int, count: int) -> None:
        super().load(config | {"order": config["order"][:1]}, first, 1)
        [factory] = self._factories
        self._factories = [functools.partial(factory, count, config["total"], config["worker"])]
        self._count, self._rows, self._total = count, slice(first, first + count), config["total"]
        self._has_episodes = False
        self._may_tell = first == 0 and count < self._total  # of a generator that envs share
        self._reply: Any = None

    def _check(self, envs: Any) -> None:
        if not all(hasattr(envs, f"single_{name}") for name in _SPACES):
            raise BadType(f"its entry point returned {reprlib.repr(envs)}, which is no vector env")
        for name in ("num_envs", "batch_size"):
            if (size := getattr(envs, name, self._count)) != self._count:
                raise BadValue(
                    f"its vector env has {name}={size}, and must step all of its worker's "
                    f"{self._count} envs at once"
                )

    def build(self, index: int) -> None:
        if index != 0:
            return
        super().build(0)
        envs = self._envs[0]
        # Gymnasium's wrappers assume the same where the key is missing.
        mode = AutoresetMode(envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self.mode, self.is_atari = _core.AutoresetMode[mode.name], is_atari(envs)
        self._is_same_step = mode is AutoresetMode.SAME_STEP
        self._first = SimpleNamespace(
            observation_space=envs.single_observation_space,
            action_space=envs.single_action_space,
            metadata={**envs.metadata, "autoreset_mode": mode},
            render_mode=getattr(envs, "render_mode", None),
            takes_mask=takes_mask(envs),
        )
        for role in ("observation", "action"):
            space_tree.tree_of(getattr(self._first, f"{role}_space"), role).map(_require_tensors)

    def reset(
        self, recovery_seed: int | None, seed: Any, options: Any, mask: NDArray[np.bool_] | None
    ) -> tuple[Any, Infos]:
        """`seed` and `mask` are the whole pool's."""
        envs = self._envs[0]
        whole = np.ones(self._total, bool) if mask is None else mask
        own = seed_for(envs, seed, whole, self._rows)
        if not self._has_episodes and not whole[self._rows].all():
            self.restart(recovery_seed, np.ones(self._count, bool), None)
        elif own is None and recovery_seed is not None and not self._has_episodes:
            own = _small(recovery_seed)
        if mask is not None and self._first.takes_mask:
            options = {**(options or {}), "reset_mask": mask[self._rows]}
        result = self._reset(own, options)
        if seed is not None and self._may_tell and not seeds_each_env(envs):
            self._may_tell = False
            logging.getLogger("ringstep").warning(
                "Each worker seeds a %s of its own. If that has one generator for all its envs, "
                "episodes depend on num_workers; with 1 they are those of gym.make_vec.",
                type(envs.unwrapped).__name__,
            )
        return result

    def restart(
        self, recovery_seed: int | None, lost: NDArray[np.bool_], latest: Infos
    ) -> tuple[Any, Infos]:
        """Gives new episodes to envs that lost theirs with a worker. Others keep `latest` infos."""
        seed = None if recovery_seed is None else _small(recovery_seed)
        observations, infos = self._reset(seed, None if lost.all() else {"reset_mask": lost})
        empty: list[dict[Any, Any]] = [{}] * self._count
        rows = zip(lost, infos or empty, latest or empty, strict=True)
        return observations, [new if is_lost else old for is_lost, new, old in rows]

    def _reset(self, seed: Any, options: Any) -> tuple[Any, Infos]:
        self._has_episodes = False
        observations, infos = self.unpack(self.steppers[0].reset(seed=seed, options=options), 2)
        self._has_episodes = True
        return observations, self._by_env(infos)

    def step(self, actions: Any) -> tuple[Any, ...]:
        """A step's five results, and the final observations and infos of SameStep mode."""
        self._has_episodes = False
        result = self.steppers[0].step(actions)
        self._has_episodes = True
        if type(result) is not tuple or len(result) != 5:
            result = self.unpack(result, 5)
        observations, rewards, terminated, truncated, batched = result
        infos, finals = self._by_env(batched), None
        if self._is_same_step:
            finals = self._take_finals(infos, np.logical_or(terminated, truncated))
        return observations, rewards, terminated, truncated, infos, finals

    def _by_env(self, infos: Any) -> Infos:
        if not isinstance(infos, Mapping):
            raise BadType(f"the infos are {reprlib.repr(infos)} instead of a dict")
        if not infos:
            return None
        if self.is_atari:
            infos = {**infos, "env_id": infos["env_id"] + self._rows.start}
        return infos_by_env(infos, self._count)

    def _take_finals(self, infos: Infos, ended: NDArray[np.bool_]) -> list[Any] | None:
        if not ended.any():
            return None
        rows = infos or [{}] * self._count
        if any("final_obs" not in rows[env] for env in np.flatnonzero(ended)):
            raise BadValue('its vector env is in SameStep mode, and gave no infos["final_obs"]')
        return [(row.pop("final_obs", None), _take_final_info(row)) for row in rows]

    def coerce(self, value: Any, label: str, like: NDArray[Any]) -> NDArray[Any]:
        node = space_tree.Node(NodeKind.TENSOR, f"{label}, for {len(like)} envs,", like)
        return node.coerce(value)

    def call(self, index: int, verb: Verb, arguments: tuple[Any, ...], value: Any) -> Any:
        if verb in (Verb.DESCRIBE, Verb.COMPARE):
            return verbs.VERBS[verb](self._first, *arguments)
        if verb == Verb.GET and arguments[0] in (*_SPACES, "takes_mask"):
            return verbs.VERBS[verb](self._first, *arguments)
        if verb not in (Verb.SET, Verb.CALL, Verb.INVOKE, Verb.APPLY):
            return super().call(0, verb, arguments, value)
        if verb == Verb.CALL and arguments[0] in _SPACES:
            return getattr(self._first, arguments[0])
        # These may change the vector env, so they run once. The caller asks all envs or none.
        if index == 0:
            self._reply = None
            self._reply = self._call_once(verb, arguments, value)
        renders = verb != Verb.SET and arguments[0] in ("render", ("render",))
        return self._reply[index] if renders and self._reply is not None else self._reply

    def _call_once(self, verb: Verb, arguments: tuple[Any, ...], value: Any) -> Any:
        if verb not in (Verb.SET, Verb.CALL) or (verb == Verb.SET and any(arguments[1:])):
            return super().call(0, verb, arguments, value)
        name = arguments[0]
        layer = self._envs[0]
        while isinstance(layer, VectorWrapper) and not hasattr(layer, name):
            layer = layer.env
        if verb == Verb.CALL:
            return verbs.VERBS[verb](layer, *arguments)
        if not hasattr(layer, name) and hasattr(layer, "set_attr"):  # It has single envs.
            return layer.set_attr(name, [value] * self._count)
        return setattr(layer, name, value)


def _take_final_info(row: dict[Any, Any]) -> dict[Any, Any]:
    """The vector RecordEpisodeStatistics puts its item outside, where SB3 would not look."""
    statistics = {"episode": row["episode"]} if "episode" in row else {}
    return statistics | dict(row.pop("final_info", {}))


def _small(seed: int) -> int:
    """ALE takes only seeds that fit in an int32, and adds each env's number."""
    return seed % 2**30
