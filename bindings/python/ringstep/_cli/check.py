"""`ringstep check`: runs an env in workers, and reports what would hurt or surprise."""

import contextlib
import copy
import statistics
import sys
import textwrap
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from ringstep._api.make import EnvName, make_vec
from ringstep._api.progress import Progress
from ringstep._api.vector_env import ShmVectorEnv
from ringstep._checks import findings
from ringstep._cli.check_wrapper import CheckWrapper
from ringstep._cli.measure import short
from ringstep._cli.runs import Runs
from ringstep._codec.engine_errors import env_error_in
from ringstep._errors import Error
from ringstep._pool.remote import Remote
from ringstep._pool.sources.native import native_name

Findings = dict[str, str]  # what was seen, by the name of its check

_ADVICE = {
    "opaque-info": "It stays in the worker and arrives as a ringstep.Remote. Put plain data in the "
    'info, call .fetch() on it, or pass opaque_info="copy".',
    "large-info": "An info is encoded and rebuilt at every step. Move arrays to the observation, "
    "report once an episode, or ask with get_attr when you need it.",
    "observation-space": "ringstep casts observations to the space's dtype, refuses another shape "
    "and does not check bounds. Correct the env or its space.",
    "seeding": "Call super().reset(seed=seed), draw only from self.np_random, and let reset clear "
    "all state.",
    "snapshot": "Some of its state is out of a snapshot's reach, such as a file, or a variable in "
    "compiled code. Keep it in attributes, wrap the env in ringstep.Replay, or use "
    "ringstep.register_state.",
    "slow-reset": "A lock-step batch waits for every reset. Do the work once in __init__, or use "
    "send and recv.",
    **{
        finding.value: advice.format(envs="num_envs") for finding, advice in findings.ADVICE.items()
    },
    "failure": "The other checks saw only what came before it.",
}
_LARGE_BYTES, _MANY_VALUES = 16 * 1024, 200
_SLOW_SECONDS, _SLOW_STEPS = 0.005, 20


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value


def _bytes(leaf: Any) -> int:
    if isinstance(leaf, np.ndarray):
        return leaf.nbytes
    return len(leaf) if isinstance(leaf, str | bytes) else 8


class _Infos:
    """Reads infos as the caller gets them."""

    def __init__(self) -> None:
        self._opaque: dict[Any, None] = {}
        self._large: list[str] = []
        self._count = 0

    def read(self, info: dict[Any, Any]) -> None:
        self._count += 1
        leaves = {key: list(_leaves(value)) for key, value in info.items()}
        for key, own in leaves.items():
            if any(isinstance(leaf, Remote) for leaf in own):
                self._opaque[key] = None
        sizes = {key: sum(map(_bytes, own)) for key, own in leaves.items()}
        size, values = sum(sizes.values()), sum(map(len, leaves.values()))
        if size > _LARGE_BYTES or values > _MANY_VALUES:
            largest = max(sizes, key=sizes.__getitem__)
            self._large.append(f"{size:,} bytes in {values:,} values, most under {largest!r}")

    def findings(self) -> Iterator[tuple[str, str]]:
        if self._opaque:
            keys = ", ".join(f"info[{key!r}]" for key in self._opaque)
            yield "opaque-info", f"not plain data: {keys}"
        # A summary at the end of an episode is cheap enough.
        if len(self._large) > self._count / 10:
            share = len(self._large) / self._count
            yield "large-info", f"{share:.0%} of infos are large; the last has {self._large[-1]}"


def _from_notes(notes: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if notes["outside"]:
        yield "observation-space", notes["outside"]
    if notes["reset"] and notes["step"]:
        # The quickest, as a first or a seeded reset may do more, and the machine may be busy.
        reset, step = min(notes["reset"]), statistics.median(notes["step"])
        if reset > max(_SLOW_SECONDS, _SLOW_STEPS * step):
            yield "slow-reset", f"a reset takes {short(reset * 1e3)} ms, a step {short(step * 1e3)}"


@contextlib.contextmanager
def _noting_failure(found: Findings) -> Iterator[None]:
    """Notes ringstep's account of an env's first failure, which may be a KeyboardInterrupt."""
    try:
        yield
    except BaseException as error:
        if not isinstance(own := env_error_in(error) or error, Error):
            raise
        found.setdefault("failure", str(own))


def _close(envs: ShmVectorEnv, found: Findings) -> None:
    with _noting_failure(found):
        envs.close()
    if loss := envs._session.pool.core.lost_while_closing:  # The pool has only logged it.
        found.setdefault("failure", loss.decode(errors="replace"))


def check(env: EnvName, keywords: dict[str, Any], steps: int) -> Findings:
    with findings.collecting() as of_pools:
        found = _check_alone(env, keywords, steps, with_snapshots=True)
        if "snapshot" in found:  # An env that differs from itself would look the same.
            plain = _check_alone(env, keywords, steps, with_snapshots=False)
            found = plain if plain.keys() & {"seeding", "failure"} else found
        if native_name(env) is None:
            try:
                _close(make_vec(env, 2, num_workers=1, **keywords), found)
            except BaseException as error:
                if not isinstance(env_error_in(error) or error, Exception):
                    raise
                evidence = f"a second env in one process raised {error!r}"
                of_pools[findings.Finding.OWN_PROCESS] = evidence
    return found | {finding.value: evidence for finding, evidence in of_pools.items()}


def _compare(runs: Runs, envs: list[Any], singles: list[Any]) -> Iterator[tuple[str, str]]:
    """Plays twice more, from the snapshots if there are any."""
    starts = sorted(runs.snapshots)
    for index, how in (1, "in another process"), (0, "run again"):
        if starts:
            if fault := runs.play_restored(envs[index], singles[index], starts[index - 1]):
                yield "snapshot", f"{how.replace('run again', 'in the same process')}, {fault}"
                return
        elif where := runs.first_difference(runs.play(envs[index])):
            yield "seeding", f"{how}, the same seed and actions gave other results from {where} on"


def _check_alone(
    env: EnvName, keywords: dict[str, Any], steps: int, with_snapshots: bool
) -> Findings:
    """With each of two envs in a process of its own."""
    native = native_name(env) is not None
    found: Findings = {}
    infos = _Infos()
    wrappers = None if native else [CheckWrapper]
    with contextlib.ExitStack() as stack:
        pools = [
            stack.enter_context(make_vec(env, 1, wrappers=wrappers, num_workers=1, **keywords))
            for _ in range(2)
        ]
        progress = stack.enter_context(Progress("Checking", 3 * steps))
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", ".*ringstep.Remote")
        singles: list[Any] = [each.as_single(0) for each in pools]
        envs = [CheckWrapper(singles[0]) if native else singles[0], singles[1]]
        space = copy.deepcopy(pools[0].single_action_space)
        space.seed(0)
        runs = Runs([space.sample() for _ in range(steps)], infos.read, progress.update)
        with _noting_failure(found):
            runs.reference = runs.play(envs[0], saved=singles[0] if with_snapshots else None)
            found.update(_compare(runs, envs, singles))
            if "snapshot" not in found:
                envs[0].reset()
        with contextlib.suppress(Error):  # The notes go with a worker that dies.
            found.update(_from_notes(envs[0].get_wrapper_attr("check_notes")))
        for each in pools:
            _close(each, found)
    if runs.refusal is not None and not native:
        print(f"Snapshots were not tried: {runs.refusal}", file=sys.stderr)
    return found | dict(infos.findings())


def data(found: Findings) -> list[dict[str, str]]:
    return [
        {"check": name, "message": found[name], "advice": advice}
        for name, advice in _ADVICE.items()
        if name in found
    ]


def text(env: str, found: Findings) -> str:
    paragraphs = [
        f"{each['check']}: {each['message']}\n"
        + textwrap.indent(textwrap.fill(each["advice"], 96), "    ")
        for each in data(found)
    ]
    count = {0: "nothing", 1: "1 problem"}.get(len(found), f"{len(found)} problems")
    return "\n\n".join([*paragraphs, f"{env}: found {count}."])
