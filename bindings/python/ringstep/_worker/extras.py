"""Results under keys that are no agent's, such as "common", which PettingZoo allows.

They have no space, and so no place in a row. The adapter sends them in the info, under `EXTRAS`.
"""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np

EXTRAS = "ringstep.extras"
"""Its value is a pair: those observations, and a dict of the other results, by their KINDS."""
KINDS = ("rewards", "terminations", "truncations")
ByEnv = dict[int, dict[Any, Any]]


def _stack(values: dict[int, Any], count: int) -> Any:
    """A batch of `count` rows from these envs' values. The other rows are zeros, or else None."""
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
    """Whether `deliver` has anything to do."""
    return bool(before) or EXTRAS in infos or EXTRAS in infos.get("final_info", ())


def _by_key(by_env: ByEnv) -> dict[Any, dict[int, Any]]:
    by_key: dict[Any, dict[int, Any]] = {}
    for env, own in by_env.items():
        for key, value in own.items():
            by_key.setdefault(key, {})[env] = value
    return by_key


def others_in(infos: dict[Any, Any], count: int) -> list[dict[Any, Any]]:
    """A step's results for each of KINDS, with zeros for the envs that gave none."""
    columns = infos.get(EXTRAS, ()), infos.get("final_info", {}).get(EXTRAS, ())
    sent = {env: each[1] for part in columns for env, each in enumerate(part) if each and each[1]}
    by_kind = _by_key(sent)
    return [
        {key: _stack(values, count) for key, values in _by_key(by_kind.get(kind, {})).items()}
        for kind in KINDS
    ]


def deliver(
    before: ByEnv, observations: dict[Any, Any], infos: dict[Any, Any], left_alone: np.ndarray
) -> ByEnv:
    """Moves the observations from a batch's infos to its other observations, and its final ones.

    Returns each env's latest, which are `before` next time: an env that a call leaves alone repeats
    its observations.
    """
    latest = {env: each for env, each in before.items() if left_alone[env]} | _take(infos)
    for env, each in _take(infos.get("final_info", {})).items():
        infos["final_obs"][env].update(each)
    for key, values in _by_key(latest).items():
        observations[key] = _stack(values, len(left_alone))
        if len(values) < len(left_alone):
            given = observations[f"_{key}"] = np.zeros(len(left_alone), bool)
            given[list(values)] = True
    return latest


def _take(infos: dict[Any, Any]) -> ByEnv:
    infos.pop(f"_{EXTRAS}", None)
    column = enumerate(infos.pop(EXTRAS, ()))
    return {env: dict(each[0]) for env, each in column if each and each[0]}
