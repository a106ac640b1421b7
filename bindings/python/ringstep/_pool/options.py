"""The options of a pool, and checks of other small arguments."""

import numbers
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from ringstep import _core
from ringstep._errors import BadIndex, BadType, BadValue


class PoolKeywords(TypedDict, total=False):
    """Every vector class takes these by keyword. So does `make_vec`, except that `close_timeout`,
    `initializer` and `wait` go in its `vector_kwargs`.

    Attributes:
        num_workers: How many processes run the envs. 0 runs them in your own process. The default
            is one for each usable core, or for this process's share of them under MPI, `torchrun`
            or `srun`. It is lower for [built-in envs](native-envs.md) with little work, and for
            `wait="spin"`. There is never more than one for each env.
        worker_timeout: The seconds that one env may run in one operation, its construction
            included. The default, `None`, sets no limit.
        max_restarts: How many dead or overdue workers are [replaced](reliability.md) in the pool's
            life. The default is 0.
        seed_globals: Whether a seeded reset of an env first seeds its own `random`, `np.random` and
            PyTorch [generators](migration.md#global-random-generators). The default is `True`.
        opaque_info: What happens to an info value that is not plain data. With `"remote"`, the
            default, it arrives as a [`Remote`](api.md#remote). With `"copy"` it is pickled.
        close_timeout: The seconds that one env may take to [close](processes.md#closing), or `None`
            for no limit. The default is 300.
        initializer: A function that each worker calls once, before it makes its envs.
        wait: How your process and the workers wait for each other.
            [Performance](performance.md#a-caller-at-1-khz) compares the three ways.

            - `"adaptive"`, the default, spins, then yields for up to 1 ms, then sleeps. It drops a
              stage that does not pay. Choose it for throughput, on a quiet or a busy machine.
            - `"spin"` never sleeps, so each worker takes a whole core until the pool closes. By
              default one core is left for your process. Choose it for the lowest latency, when
              steps come a millisecond or more apart.
            - `"sleep"` sleeps at once, so each step pays for two wake-ups. Choose it for the least
              load, as when you step at a fixed rate.
    """

    num_workers: int | None
    worker_timeout: float | None
    max_restarts: int
    seed_globals: bool
    opaque_info: Literal["remote", "copy"]
    close_timeout: float | None
    initializer: Callable[[], object] | None
    wait: Literal["adaptive", "spin", "sleep"]


def whole_number(name: str, value: Any, least: int = 0) -> int:
    # The test for an abstract class takes as long as a step of a few native envs.
    if type(value) is not int and (type(value) is bool or not isinstance(value, numbers.Integral)):
        raise BadType(f"{name} must be an integer, not {value!r}")
    if int(value) < least:
        raise BadValue(f"{name} must be at least {least}, not {value}")
    return min(int(value), 2**32 - 1)


def seconds(name: str, value: Any) -> float | None:
    if value is not None and not isinstance(value, numbers.Real):
        raise BadType(f"{name} must be a number of seconds or None, not {value!r}")
    return None if value is None else float(value)


@dataclass
class PoolOptions:
    num_workers: int | None = None
    worker_timeout: float | None = None
    max_restarts: int = 0
    seed_globals: bool = True
    opaque_info: str = "remote"
    close_timeout: float | None = 300.0
    initializer: Callable[[], object] | None = None
    wait: str = "adaptive"

    @classmethod
    def from_keywords(cls, keywords: PoolKeywords) -> "PoolOptions":
        if unknown := sorted(keywords.keys() - PoolKeywords.__annotations__.keys()):
            known = ", ".join(PoolKeywords.__annotations__)
            raise BadType(f"unexpected keyword {unknown[0]!r}; a pool's options are {known}")
        return cls(**keywords)

    def __post_init__(self) -> None:
        if self.num_workers is not None:
            self.num_workers = whole_number("num_workers", self.num_workers)
        self.worker_timeout = seconds("worker_timeout", self.worker_timeout)
        self.close_timeout = seconds("close_timeout", self.close_timeout)
        if self.initializer is not None and not callable(self.initializer):
            raise BadType(f"initializer must be a function or None, not {self.initializer!r}")
        self.max_restarts = whole_number("max_restarts", self.max_restarts)
        self.seed_globals = bool(self.seed_globals)
        if self.opaque_info not in ("remote", "copy"):
            raise BadValue(f'opaque_info must be "remote" or "copy", not {self.opaque_info!r}')
        if not isinstance(self.wait, str) or self.wait not in ("adaptive", "spin", "sleep"):
            raise BadValue(f'wait must be "adaptive", "spin" or "sleep", not {self.wait!r}')

    @property
    def engine_wait(self) -> _core.Wait:
        return _core.Wait[self.wait.upper()]


def autoreset_mode_of(mode: str | AutoresetMode) -> AutoresetMode:
    try:
        return AutoresetMode(mode)
    except ValueError:
        known = [each.value for each in AutoresetMode]
        raise BadValue(f"autoreset_mode must be one of {known}, not {mode!r}") from None


EnvIds = int | Iterable[int] | None


def env_id_list(env_ids: Any, size: int, negative: bool = False) -> list[int]:
    """None is every env. `negative`: whether ids may count from the end."""
    if env_ids is None:
        return list(range(size))
    if isinstance(env_ids, np.ndarray) and env_ids.ndim == 1 and env_ids.dtype.kind in "iu":
        ids: list[int] = env_ids.tolist()
    else:
        given: list[Any] = list(env_ids) if np.iterable(env_ids) else [env_ids]
        kinds = set(map(type, given))
        if bool in kinds or not all(issubclass(each, numbers.Integral) for each in kinds):
            raise BadType(f"env ids must be integers, not {env_ids!r}")
        ids = list(map(operator.index, given))
    for extreme in (min(ids), max(ids)) if ids else ():
        if not (-size if negative else 0) <= extreme < size:
            raise BadIndex(f"there is no env {extreme}; the pool has {size}")
    return [each % size for each in ids] if negative else ids


def env_id_array(env_ids: Any, size: int) -> NDArray[np.int64]:
    """As `env_id_list` with `negative`, and quick for many ids that are an array already."""
    if env_ids is None:
        return np.arange(size, dtype=np.int64)
    is_plain = type(env_ids) is np.ndarray and env_ids.dtype == np.int64 and env_ids.ndim == 1
    if is_plain and env_ids.view(np.uint64).max(initial=0) < size:
        return env_ids  # type: ignore[no-any-return]
    return np.array(env_id_list(env_ids, size, negative=True), np.int64)
