"""The caller's side of the checks: it turns what workers find into one warning for each cause."""

import contextlib
import contextvars
import enum
from collections.abc import Iterator

from ringstep._errors import warn


class Finding(enum.Enum):
    """The values are the names that `ringstep check` prints."""

    NEEDS_PROCESSES = "needs-processes"  # The pool is to start again with a process for each env.
    OWN_PROCESS = "own-process"
    SHARED_GLOBAL = "shared-global"
    WAITING = "waiting"


ONE_FOR_EACH_PROCESS = (
    "Its worker has built another env before. If a process can have only one, use "
    "ringstep.AsyncVectorEnv, or num_workers= with a worker for each env."
)
_SHARING = (
    "Envs that share a worker share its globals, so results may be wrong. Give each env a process: "
    "use ringstep.AsyncVectorEnv or ringstep.sb3.SubprocVecEnv, or pass num_workers={envs}."
)
ADVICE = {
    Finding.OWN_PROCESS: _SHARING,
    Finding.SHARED_GLOBAL: _SHARING,
    Finding.WAITING: "A worker runs its envs one after another. To have them wait side by side, "
    "use ringstep.AsyncVectorEnv or ringstep.sb3.SubprocVecEnv, or pass num_workers={envs}.",
}

_collected: contextvars.ContextVar[dict[Finding, str] | None] = contextvars.ContextVar(
    "collected", default=None
)


@contextlib.contextmanager
def collecting() -> Iterator[dict[Finding, str]]:
    """Pools that open in this context put their findings in the dict, and give no warning."""
    found: dict[Finding, str] = {}
    token = _collected.set(found)
    try:
        yield found
    finally:
        _collected.reset(token)


class Findings:
    """One pool's. Those of start-up are held until `announce`, which makes one warning of them."""

    def __init__(self, num_envs: int) -> None:
        self.collector = _collected.get()
        self.needs_processes: str | None = None
        self._num_envs = num_envs
        self._held: dict[Finding, str] = {}
        self._advised: set[str] = set()
        self._starting = True

    def add(self, finding: Finding, evidence: str) -> None:
        if finding is Finding.NEEDS_PROCESSES:
            self.needs_processes = evidence
        elif self._starting and finding is not Finding.WAITING:  # A stalled start may never end.
            self._held.setdefault(finding, evidence)
        else:
            self._warn({finding: evidence})

    def start_again(self) -> None:
        """Forgets what the workers that are being replaced have found."""
        self._held.clear()

    def announce(self) -> None:
        self._starting = False
        found, self._held = self._held, {}
        self._warn(found)

    def _warn(self, found: dict[Finding, str]) -> None:
        """The findings all have the same advice, since WAITING is never held with others."""
        if self.collector is not None:
            self.collector.update(found | self.collector)
        elif found and (advice := ADVICE[next(iter(found))]) not in self._advised:
            try:
                warn(f"{'; '.join(found.values())}. {advice.format(envs=self._num_envs)}")
            except Warning:  # A filter has made it an error, which tells the user just as well.
                self._advised.add(advice)
                raise
            self._advised.add(advice)
