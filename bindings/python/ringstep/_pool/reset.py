"""The arguments of a reset, in the form that the engine takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ringstep._errors import BadType, BadValue

Seeds = int | Sequence[int | None] | None


@dataclass
class ResetCall:
    """Each env's `reset` gets `keywords`, or its item of `each`; a seed replaces their "seed"."""

    keywords: dict[str, Any] = field(default_factory=dict)
    each: list[dict[str, Any]] | None = None
    seed: int | None = None  # env i gets seed + i
    seeds: list[int | None] = field(default_factory=list)
    mask: bytes = b""


def _fits(seed: object) -> bool:
    return type(seed) is int and 0 <= seed < 2**64


def reset_call(
    seed: Seeds, keywords: dict[str, Any] | list[dict[str, Any]], env_ids: Sequence[int]
) -> ResetCall:
    """`seed` is Gymnasium's: None, an int that env i gets plus i, or one for each env."""
    call = ResetCall(each=keywords) if isinstance(keywords, list) else ResetCall(keywords)
    if seed is None:
        return call
    if isinstance(seed, int) and 0 <= seed < 2**63:
        call.seed = int(seed)
        return call
    if not isinstance(seed, int) and not hasattr(seed, "__len__"):
        raise BadType(f"seed must be None, a Python int or a list, not {seed!r}")
    seeds = [seed + env for env in env_ids] if isinstance(seed, int) else list(seed)
    if len(seeds) != len(env_ids):
        raise BadValue(f"{len(seeds)} seeds came for {len(env_ids)} envs")
    if all(each is None for each in seeds):
        return call
    call.seeds = [each if _fits(each) else None for each in seeds]
    if any(each is not None and not _fits(each) for each in seeds):
        # The env is the judge of such seeds, as it is under Gymnasium.
        given = call.each or [call.keywords] * len(seeds)
        call.each = [
            own if each is None or _fits(each) else {**own, "seed": each}
            for own, each in zip(given, seeds, strict=True)
        ]
    return call


def take_mask(options: Any, size: int) -> tuple[Any, bytes]:
    """The options without "reset_mask", and the mask. The caller's dict is left as it is."""
    if not isinstance(options, Mapping) or "reset_mask" not in options:
        return options, b""
    rest = dict(options)
    mask = rest.pop("reset_mask")
    name = "options['reset_mask']"
    if not isinstance(mask, np.ndarray):
        raise BadType(f"{name} must be a NumPy array, not {type(mask)}")
    if mask.shape != (size,):
        raise BadValue(f"{name} must have shape ({size},), not {mask.shape}")
    if mask.dtype != np.bool_:
        raise BadType(f"{name} must have dtype bool, not {mask.dtype}")
    if not mask.any():
        raise BadValue(f"{name} selects no env")
    return rest, mask.tobytes()
