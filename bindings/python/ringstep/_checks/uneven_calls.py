"""Noticing calls that set a shared variable for only some of a worker's envs, or differently."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from ringstep._checks.env_writes import call_may_write
from ringstep._checks.fingerprint import fingerprint_of
from ringstep._checks.outer_variables import Variable


class UnevenCalls:
    """`variables`: those that the code of more than one of the `count` envs names."""

    def __init__(self, variables: list[Variable], count: int) -> None:
        self._variables, self._count = variables, count
        self._may_write: dict[Any, bool] = {}
        # The variables' values after each env's latest call. A reset or a step empties it.
        self.values_by_env: list[list[Any]] = []

    def may_write(self, classes: Iterable[type], target: Any) -> bool:
        """As call_may_write, but cached."""
        if not self._variables:
            return False
        key = target if isinstance(target, str) else getattr(target, "__code__", type(target))
        if key not in self._may_write:
            self._may_write[key] = call_may_write(classes, target)
        return self._may_write[key]

    def _values(self) -> list[Any]:
        return [fingerprint_of(each.value) for each in self._variables]

    @contextlib.contextmanager
    def calling(self, index: int) -> Iterator[None]:
        self.values_by_env = self.values_by_env or [self._values()] * self._count
        try:
            yield
        finally:
            self.values_by_env[index] = self._values()

    def take_evidence(self) -> str | None:
        by_env, self.values_by_env = self.values_by_env, []
        for variable, values in zip(self._variables, zip(*by_env, strict=True), strict=False):
            if any(each != values[0] for each in values):
                return f"calls have changed {variable.label} for only some envs, or differently"
        return None
