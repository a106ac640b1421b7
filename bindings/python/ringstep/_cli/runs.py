"""The runs of `ringstep check`: one seed and one list of actions, plainly and from snapshots."""

import pickle
from collections.abc import Callable, Sequence
from typing import Any

from ringstep._api.single_env import SingleEnv
from ringstep._codec import digests
from ringstep._codec.engine_errors import env_error_in
from ringstep._errors import Error, WorkerDied
from ringstep._session.snapshot import Snapshot


class Runs:
    """A run has a digest of its first reset, and of each step with any reset that follows it.

    `read_info` gets each info, and `on_step` is called after each step.
    """

    def __init__(
        self,
        actions: Sequence[Any],
        read_info: Callable[[Any], None],
        on_step: Callable[[], object],
    ) -> None:
        self._actions, self._read_info, self._on_step = actions, read_info, on_step
        self.reference: list[bytes] = []
        self.snapshots: dict[int, Snapshot] = {}  # by the steps before each
        self.refusal: str | None = None
        count = len(actions)
        self._saved_at = count // 4, count - count // 10 - 1
        # So that each run has a reset, even if the episodes are long.
        self._reset_after = count - count // 20

    def _digest(self, *result: Any) -> bytes:
        self._read_info(result[-1])
        return digests.of_bytes(pickle.dumps(result[:-1], protocol=4))

    def _step(self, env: Any, step: int) -> bytes:
        result = env.step(self._actions[step])
        ends = any(result[2:4]) or step + 1 == self._reset_after
        digest = self._digest(*result) + (self._digest(*env.reset()) if ends else b"")
        self._on_step()
        return digest

    def play(self, env: Any, end: int | None = None, saved: SingleEnv | None = None) -> list[bytes]:
        """`saved`: the env without a wrapper, if it is to be saved on the way."""
        run = [self._digest(*env.reset(seed=0))]
        for step in range(len(self._actions[:end])):
            if saved is not None and step in self._saved_at and self.refusal is None:
                self._save(saved, step)
            run.append(self._step(env, step))
        return run

    def _save(self, single: SingleEnv, step: int) -> None:
        try:
            self.snapshots[step] = single._snapshot()
        except Error as error:
            if isinstance(error, WorkerDied):
                raise
            self.refusal, self.snapshots = str(error), {}

    def play_restored(self, env: Any, single: SingleEnv, start: int) -> str | None:
        """The steps after a snapshot, then those before it. Says how they differ, if they do."""
        try:
            single._restore(self.snapshots[start])
            later = [self._step(env, step) for step in range(start, len(self._actions))]
            step = self.first_difference(self.play(env, start) + later)
        except Exception as error:
            reason = str(env_error_in(error) or error).splitlines()[0]
            return f"a snapshot from step {start} was restored, and then: {reason}"
        if step is None:
            return None
        return f"after a restore to step {start}, the same actions gave other results at {step}"

    def first_difference(self, run: list[bytes]) -> str | None:
        """Where a run first differs from the reference."""
        same = [one == two for one, two in zip(self.reference, run, strict=True)]
        if all(same):
            return None
        return f"step {same.index(False)}" if same[0] else "the reset"
