"""Runs each contestant in a process group of its own, which is frozen between its samples.

So no contestant spins beside another or inherits its heap, and a peer can have other packages.
"""

import contextlib
import dataclasses
import importlib
import json
import os
import select
import signal
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from peer_environments import python_for, version_of
from reporting.results import ROOT, Effort, Figure

Sampler = Callable[[float], Any]
_PATIENCE_SECONDS = 600


@dataclasses.dataclass(frozen=True)
class Entry:
    """`function(env, count, **keywords)` returns a sampler.

    One that has `settings` also gets the fastest of those as keywords. It runs where its `package`
    is installed.
    """

    function: Callable[..., Any]
    keywords: dict[str, Any]
    package: str | None = None
    settings: Sequence[dict[str, Any]] = ()

    def using(self, settings: dict[str, Any]) -> "Entry":
        return Entry(self.function, self.keywords | settings, self.package)


def plain_environment() -> dict[str, str]:
    """Without the shell's limits on threads, so that every library is at its defaults."""
    return {name: text for name, text in os.environ.items() if not name.endswith("_NUM_THREADS")}


@contextlib.contextmanager
def enter(entry: Entry, env: str, count: int, checkout: Path = ROOT) -> Iterator[Sampler]:
    """Starts a contestant, from a built checkout, and gives its sampler."""
    request = [entry.function.__module__, entry.function.__name__, env, count, entry.keywords]
    python = python_for(entry.package)
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            [python, checkout / "bench" / "arena.py", json.dumps(request)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=plain_environment() | {"PYTHONPATH": str(checkout / "build" / "python")},
            text=True,
            process_group=0,
        ) as process,
    ):

        def reply() -> Any:
            # Its children hold the pipe too, so its own end would not show as end-of-file.
            for _ in range(_PATIENCE_SECONDS):
                if select.select([process.stdout], [], [], 1)[0] or process.poll() is not None:
                    break
            if select.select([process.stdout], [], [], 0)[0] and (
                line := process.stdout.readline()
            ):
                os.killpg(process.pid, signal.SIGSTOP)
                return json.loads(line)
            log.seek(0)
            raise RuntimeError(f"{request} gave no answer:\n{log.read()[-4000:]}")

        def sample(seconds: float) -> Any:
            os.killpg(process.pid, signal.SIGCONT)
            print(seconds, file=process.stdin, flush=True)
            return reply()

        try:
            reply()
            yield sample
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def alternate(
    samplers: Mapping[str, Sampler], rounds: int, seconds: float
) -> dict[str, list[float]]:
    """One sample of each in every round, so that a change in the machine's speed touches all."""
    names = list(samplers)
    samples: dict[str, list[float]] = {name: [] for name in names}
    for first in range(rounds):
        for turn in range(first, first + len(names)):
            name = names[turn % len(names)]
            samples[name].append(samplers[name](seconds))
    return samples


def _take_turns(
    env: str, count: int, entries: dict[str, Entry], effort: Effort
) -> dict[str, list[float]]:
    for entry in entries.values():
        python_for(entry.package)  # Two threads must not both install it.
    with contextlib.ExitStack() as stack:
        with ThreadPoolExecutor(2) as threads:  # Starting takes longer than the samples do.
            started = threads.map(
                lambda entry: stack.enter_context(enter(entry, env, count)), entries.values()
            )
        return alternate(dict(zip(entries, started, strict=True)), effort.rounds, effort.seconds)


_fastest_settings: dict[str, dict[str, Any]] = {}


def _fastest(entry: Entry, env: str, count: int, effort: Effort) -> dict[str, Any]:
    """Its settings race each other, once in a run."""
    key = repr((entry, env, count))
    if key not in _fastest_settings:
        tried = entry.settings[:1] if effort.quick else entry.settings
        rates = _take_turns(env, count, {repr(each): entry.using(each) for each in tried}, effort)
        _fastest_settings[key] = max(tried, key=lambda each: statistics.median(rates[repr(each)]))
    return _fastest_settings[key]


def race(
    env: str, count: int, entries: dict[str, Entry], effort: Effort, unit: str
) -> list[Figure]:
    """Starts the contestants, and samples them in turns. Keywords may replace `env` and `count`."""
    tuned, notes = dict(entries), dict.fromkeys(entries, "")
    for name, entry in entries.items():
        if entry.settings and entry.package:
            best = _fastest(entry, env, count, effort)
            listed = ", ".join(f"{setting}={value}" for setting, value in best.items())
            tuned[name] = entry.using(best)
            notes[name] = f"{entry.package} {version_of(entry.package)}, `{listed}`"
    samples = _take_turns(env, count, tuned, effort)
    return [Figure(name, unit, [samples[name]], note=notes[name]) for name in entries]


def _serve(module: str, function: str, env: str, count: int, keywords: dict[str, Any]) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Simulators print banners.
    opener = getattr(importlib.import_module(module), function)
    sample = opener(**{"env": env, "count": count, **keywords})
    print(json.dumps("started"), file=replies, flush=True)
    for line in sys.stdin:
        print(json.dumps(sample(float(line))), file=replies, flush=True)
    os.killpg(0, signal.SIGKILL)  # The bench has gone, and some peers' workers would spin on.


if __name__ == "__main__":
    _serve(*json.loads(sys.argv[1]))
