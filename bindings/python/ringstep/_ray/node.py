"""The Ray actor: one node's local pool, which serves a caller's messages."""

import contextlib
import logging
import os
import re
import sys
import traceback
from collections.abc import Sequence
from typing import Any

import ray
from gymnasium.vector import AutoresetMode

from ringstep import _core, _spaces
from ringstep._errors import BadState, EnvError, Error, NotPending
from ringstep._host import Host
from ringstep._options import PoolOptions
from ringstep._pool import PythonPool
from ringstep._reset import ResetCall

Envs = list[int] | None
Columns = Sequence[Any]
ViewKey = tuple[int, str]  # the caller's number for a view, and its autoreset mode

# Where the engine's messages name envs. What follows is the env's own text, and stays as it is.
_SUBJECT = re.compile(r"^[^:\n]*(?:: envs? [\d-]+)?(?:: the worker \(pid \d+, envs? [\d-]+)?")
_ENVS = re.compile(r"\b(envs? )(\d+)(?:-(\d+))?")


class _Warnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.texts: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.texts.append(record.getMessage())


class Node(Host):
    """To its caller it is what a worker's Host is, and it passes the factories on to its own."""

    _pool: PythonPool

    def __init__(self, first: int, count: int) -> None:
        super().__init__(local=False)
        self._first, self._count = first, count
        self._views: dict[ViewKey, _core.View] = {}
        self._news: tuple[int, list[int]] | None = None
        self._warnings = _Warnings()
        logging.getLogger("ringstep").addHandler(self._warnings)
        logging.getLogger("ringstep").propagate = False

    def serve(self, data: bytes) -> bytes:
        """The reply has a value, a failure, warnings, and any news of restarts and pids."""
        try:
            verb, shared, envs, columns = _core.decode(data, self.hooks)
            own = None if envs is None else [env - self._first for env in envs]
            return self._reply(getattr(self, f"_{verb}")(own, columns, *shared), None)
        except BaseException as error:
            if not isinstance(error, Exception) and not isinstance(error.__cause__, EnvError):
                raise  # Ray is ending this process.
            return self._reply(None, self._failure(error))

    def _reply(self, value: Any, failure: Any) -> bytes:
        texts = [self._renumbered(text) for text in self._warnings.texts]
        if texts and hasattr(self, "_pool"):  # Each restart warns.
            self._news = self._pool.core.stats()["restarts"], self._pool.core.worker_pids()
        reply = _core.encode((value, failure, texts, self._news), self.hooks)
        self._warnings.texts, self._news = [], None
        return reply

    def _renumbered(self, text: str) -> str:
        def shift(match: re.Match[str]) -> str:
            ends = [str(int(end) + self._first) for end in match.groups()[1:] if end]
            return match[1] + "-".join(ends)

        return _SUBJECT.sub(lambda subject: _ENVS.sub(shift, subject[0]), text)

    def _failure(self, error: BaseException) -> tuple[bytes, bytes]:
        """Pickles of our error, in the caller's numbers, and of the env's own if there is one."""
        own, original = error, b""
        if isinstance(error.__cause__, EnvError):
            own = error.__cause__
            error.__notes__[-1] = self._renumbered(error.__notes__[-1])
            with contextlib.suppress(Exception):
                original = self._pickle(error)
        if isinstance(own, Error):
            own.args = (self._renumbered(str(own)),)
            if own.env_index is not None:
                own.env_index += self._first
        else:
            own = BadState(
                f"envs {self._first}-{self._first + self._count - 1}: their node failed. Does it "
                "have every module that the caller has?\n\n"
                + "".join(traceback.format_exception(own))
            )
        return self.hooks.dumps(own), original

    def _open(
        self, _: Envs, __: Columns, config: Any, path: list[str], options: Any, cpus: int
    ) -> str:
        sys.path += [entry for entry in path if entry not in sys.path and os.path.exists(entry)]
        self.load(config, self._first, self._count)
        if options["num_workers"] is None:
            options["num_workers"] = min(cpus, _core.core_budget())
        self._pool = PythonPool(self._factories, PoolOptions(**options), for_sb3=False)
        self._actions = _spaces.tree_of(self._pool.action_space, "action")
        self._news = 0, self._pool.core.worker_pids()
        return str(ray.get_runtime_context().get_node_id())

    def _reward_shape(self, _: Envs, __: Columns) -> list[int]:
        return list(self._pool.core.spec()["reward_shape"].tolist())

    def _view(self, key: ViewKey) -> _core.View:
        if key not in self._views:
            self._views[key] = self._pool.view(AutoresetMode(key[1]))
        return self._views[key]

    def _nest(self, columns: Columns, paths: list[str]) -> Any:
        """By label, as this node's Dict may be in another order than the caller's."""
        leaves = dict(zip(paths, columns, strict=True))
        return self._actions.map(lambda leaf: leaves[leaf.label])

    @staticmethod
    def _reset_call(columns: Columns, keywords: dict[str, Any]) -> ResetCall:
        seeds, each, mask = columns
        own = None if each[:1] == [None] else each
        return ResetCall(keywords, own, None, seeds, b"" if all(mask) else bytes(mask))

    def _step(self, _: Envs, columns: Columns, view: ViewKey, paths: list[str]) -> Any:
        self._view(view).start_step(self._nest(columns, paths))
        return self._view(view).wait_part()

    def _reset(self, _: Envs, columns: Columns, view: ViewKey, keywords: Any) -> Any:
        self._view(view).start_reset(self._reset_call(columns, keywords))
        return self._view(view).wait_part()

    def _wait(self, _: Envs, __: Columns, view: ViewKey) -> Any:
        return self._view(view).wait_part()

    def _send(self, envs: Envs, columns: Columns, view: ViewKey, paths: list[str]) -> None:
        self._view(view).send(envs, self._nest(columns, paths))

    def _send_reset(self, envs: Envs, columns: Columns, view: ViewKey, keywords: Any) -> None:
        self._view(view).send_reset(envs, self._reset_call(columns, keywords))

    def _receive(self, _: Envs, __: Columns, view: ViewKey, least: int, timeout: float) -> Any:
        """None if nothing is owed. The caller may yet have to hear that a send was refused."""
        for count in (least, 1):
            with contextlib.suppress(NotPending):
                return self._view(view).receive_part(count, timeout)
        return None

    def _step_single(self, envs: list[int], columns: Columns, view: ViewKey, paths: Any) -> Any:
        return self._view(view).step_single(envs[0], self._nest(columns, paths))

    def _reset_single(self, envs: list[int], columns: Columns, view: ViewKey, keywords: Any) -> Any:
        return self._view(view).reset_single(envs[0], self._reset_call(columns, keywords))

    def _plan(self, envs: Envs, columns: Columns, view: ViewKey, keywords: Any, once: bool) -> None:
        self._view(view).plan(envs, self._reset_call(columns, keywords), once)

    def _inherit(self, envs: list[int], _: Columns, view: ViewKey) -> None:
        self._view(view).inherit(envs)

    def _call(self, envs: Envs, _: Columns, request: list[Any]) -> list[Any]:
        return self._pool.call(request, envs)

    def _wait_call(self, _: Envs, __: Columns) -> list[Any]:
        return self._pool.core.wait_call(None)

    def _set(self, envs: Envs, columns: Columns, request: list[Any], key: str) -> None:
        self._pool.core.set(envs, request, columns[0], key)

    def _drain(self, _: Envs, __: Columns) -> None:
        self._pool.core.drain()

    def _stats(self, _: Envs, __: Columns) -> dict[str, Any]:
        return self._pool.core.stats()

    def _close(self, _: Envs, __: Columns, timeout: float | None) -> dict[str, Any]:
        self._pool.core.close(timeout)
        return self._pool.core.stats()
