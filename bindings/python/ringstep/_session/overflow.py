"""Merges a drop-in's overflow back into its results; see ringstep._codec.passthrough."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import concatenate, create_empty_array
from numpy.typing import NDArray

from ringstep._codec import passthrough, space_tree
from ringstep._codec.passthrough import OVERFLOW

Overflows = dict[int, dict[str, Any]]  # by row


def _take_column(infos: Any) -> Overflows:
    """From Gymnasium's batched infos."""
    if not isinstance(infos, dict) or OVERFLOW not in infos:
        return {}
    column, mask = infos.pop(OVERFLOW), infos.pop(f"_{OVERFLOW}")
    return {row: dict(column[row]) for row in np.flatnonzero(mask).tolist()}


def _take(info: Any) -> dict[str, Any]:
    """From one env's info."""
    return dict(info.pop(OVERFLOW, ()))


def _with_numbers(columns: list[NDArray[Any]], overflows: Overflows) -> list[list[Any]]:
    """The rewards and the two flags as lists, with the values from the overflow."""
    lists = [list(column) for column in columns]
    for row, overflow in overflows.items():
        for values, value in zip(lists, overflow.get("numbers", ()), strict=False):
            values[row] = value
    return lists


def _as_array(values: list[Any], dtype: type) -> NDArray[Any]:
    """Where Gymnasium would fail, a reset's reward of 0 takes the shape of the others."""
    shape = max(map(np.shape, values), key=len)
    if shape == ():
        return np.array(values, dtype)
    plain = [np.shape(each) == () and (not each or np.prod(shape) == 1) for each in values]
    return np.array(
        [np.full(shape, each) if fill else each for each, fill in zip(values, plain, strict=True)],
        dtype,
    )


class OverflowMerger:
    """A `_core.View`'s `amend`, with a method for each format."""

    def __init__(
        self,
        mode: AutoresetMode,
        observation_space: gym.Space[Any],
        preserved: passthrough.Preserved,
    ) -> None:
        self._space = observation_space
        self.tree = passthrough.observation_tree(observation_space, preserved)
        self._same_step, self._preserved = mode == AutoresetMode.SAME_STEP, preserved

    def single(self, result: tuple[Any, ...]) -> tuple[Any, ...]:
        observation, *numbers, info = result
        overflow = _take(info)
        observation, info = overflow.get("observation", observation), overflow.get("info", info)
        return observation, *overflow.get("numbers", numbers), info

    def gymnasium(self, result: tuple[Any, ...]) -> tuple[Any, ...]:
        infos = result[4]
        ended = self._same_step and "final_obs" in infos
        if not (ended or OVERFLOW in infos):
            return result
        observations, *numbers, _ = result
        current = _take_column(infos)
        final = _take_column(infos.get("final_info")) if ended else {}
        if self._preserved.types and any(
            "observation" in overflow for overflow in current.values()
        ):
            rows = self._rows(observations, current, len(numbers[0]))
            out: Any = create_empty_array(self._space, len(rows))
            observations = concatenate(self._space, rows, out)
        if any("numbers" in overflow for overflow in (*current.values(), *final.values())):
            lists = _with_numbers(numbers, current | final)
            numbers = list(map(_as_array, lists, (np.float64, np.bool_, np.bool_)))
        if ended:
            for row, overflow in final.items():
                if "observation" in overflow:
                    infos["final_obs"][row] = overflow["observation"]
            infos = _final_info_first(infos)
        return observations, *numbers, infos

    def _rows(self, batch: Any, overflows: Overflows, count: int) -> list[Any]:
        return [
            overflows[row]["observation"]
            if "observation" in overflows.get(row, ())
            else self._row(batch, row)
            for row in range(count)
        ]

    def _row(self, batch: Any, row: int) -> Any:
        if self.tree.space is self._space:
            return self.tree.row(batch, row)
        # Every observation overflows, so this is the row of an env that failed in a rollout.
        return space_tree.tree_of(self._space, "observation").blank()

    def _for_sb3(self, observations: Any, overflows: Overflows, count: int) -> Any:
        if not any("observation" in overflow for overflow in overflows.values()):
            return observations
        return passthrough.stack(self._space, self._rows(observations, overflows, count))

    def listed(self, result: tuple[Any, ...]) -> tuple[Any, ...]:
        observations, *numbers, infos = result
        overflows = {row: _take(info) for row, info in enumerate(infos) if OVERFLOW in info}
        for row, overflow in overflows.items():
            infos[row] = overflow.get("info", infos[row])
        return self._for_sb3(observations, overflows, len(infos)), *numbers, infos

    def sb3(self, result: tuple[Any, ...], reset_infos: Any) -> tuple[Any, ...]:
        observations, rewards, dones, infos = result
        stepped = {row: _take(info) for row, info in enumerate(infos) if OVERFLOW in info}
        current = dict(stepped)
        for row in np.flatnonzero(dones).tolist() if self._same_step else ():
            current[row] = _take(reset_infos[row])
            reset_infos[row] = current[row].get("info", reset_infos[row])
        observations = self._for_sb3(observations, current, len(infos))
        if not stepped:
            return observations, rewards, dones, infos
        rewards, dones = list(rewards), list(dones)
        for row, overflow in stepped.items():
            info = infos[row]
            if "info" in overflow:
                infos[row] = overflow["info"]
                infos[row].update(info)
            rewards[row], terminated, truncated = overflow["numbers"]
            dones[row] = terminated or truncated
            infos[row]["TimeLimit.truncated"] = truncated and not terminated
            if dones[row] and "observation" in overflow:
                infos[row]["terminal_observation"] = overflow["observation"]
        return observations, np.stack(rewards), np.stack(dones), infos


def _final_info_first(infos: dict[str, Any]) -> dict[str, Any]:
    """AsyncVectorEnv's order, where the engine has SyncVectorEnv's."""
    swap = {"final_obs": "final_info", "final_info": "final_obs"}
    swap |= {f"_{one}": f"_{other}" for one, other in swap.items()}
    if not swap.keys() <= infos.keys():
        return infos
    return {key: infos[key] for key in (swap.get(key, key) for key in infos)}
