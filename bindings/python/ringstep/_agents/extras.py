"""Observations under keys that are no agent's, such as "common", which PettingZoo allows.

They have no space, and so no place in a row. The adapter sends them in the info, under `EXTRAS`.
"""

import copy
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from ringstep._core import Handover
from ringstep._errors import warn

T = TypeVar("T")
EXTRAS = "ringstep.extras"
"""Its value is a pair: those observations, and the names of results that cannot be delivered."""
ByEnv = dict[int, dict[Any, Any]]


def hand_over(handover: Handover, result: T, warnings: list[str]) -> T:
    """A warning that is made an error costs the result, and the pool goes on."""
    try:
        for message in warnings:
            warn(message)
    except Warning:
        handover[None]
        raise
    return handover[result]


def observations_of(extras: Any, warnings: list[str]) -> dict[Any, Any]:
    """`extras`: one env's value under EXTRAS, or None."""
    observations, dropped = extras or ({}, ())
    for name in dropped:
        warnings.append(
            f"the env's {name} is dropped, since that key is not one of its possible_agents. "
            "Report the value in the infos."
        )
    return dict(observations)


def _stack(values: dict[int, Any], count: int) -> Any:
    """These envs' values, with zeros for other envs; or objects and None, if they do not stack."""
    first = next(iter(values.values()))
    if all(isinstance(each, dict) and each.keys() == first.keys() for each in values.values()):
        return {
            key: _stack({env: each[key] for env, each in values.items()}, count) for key in first
        }
    numbers = np.ndarray | np.number | np.bool_ | int | float
    if all(isinstance(each, numbers) for each in values.values()):
        arrays = [np.asarray(each) for each in values.values()]
        if len({each.shape for each in arrays}) == 1 and all(
            each.dtype.kind in "biufc" for each in arrays
        ):
            given = np.stack(arrays)
            batch = np.zeros((count, *given.shape[1:]), given.dtype)
            batch[list(values)] = given
            return batch
    batch = np.full(count, None, object)
    for env, each in values.items():
        batch[env] = copy.deepcopy(each)
    return batch


def without(latest: ByEnv, env_ids: Iterable[int]) -> ByEnv:
    gone = set(env_ids) if latest else ()
    return {env: each for env, each in latest.items() if env not in gone}


def are_due(before: ByEnv, infos: dict[Any, Any]) -> bool:
    return bool(before) or EXTRAS in infos or EXTRAS in infos.get("final_info", ())


def deliver(
    before: ByEnv,
    observations: dict[Any, Any],
    infos: dict[Any, Any],
    left_alone: np.ndarray,
    warnings: list[str],
) -> ByEnv:
    """Moves them from a batch's infos to its observations, and to its final ones.

    Returns each env's latest, which are `before` next time: an env that a call leaves alone repeats
    its observations.
    """
    latest = {env: each for env, each in before.items() if left_alone[env]} | _take(infos, warnings)
    for env, each in _take(infos.get("final_info", {}), warnings).items():
        infos["final_obs"][env].update(each)
    by_key: dict[Any, dict[int, Any]] = {}
    for env, own in latest.items():
        for key, value in own.items():
            by_key.setdefault(key, {})[env] = value
    for key, values in by_key.items():
        observations[key] = _stack(values, len(left_alone))
        if len(values) < len(left_alone):
            given = observations[f"_{key}"] = np.zeros(len(left_alone), bool)
            given[list(values)] = True
    return latest


def _take(infos: dict[Any, Any], warnings: list[str]) -> ByEnv:
    infos.pop(f"_{EXTRAS}", None)
    column = enumerate(infos.pop(EXTRAS, ()))
    return {env: own for env, each in column if (own := observations_of(each, warnings))}
