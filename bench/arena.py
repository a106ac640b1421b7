"""Runs each contestant in a process group of its own, which is frozen between its samples.

So no contestant spins beside another or inherits its heap, and a peer can have other packages.
"""

import contextlib
import importlib
import json
import os
import select
import signal
import site
import subprocess
import sys
import tempfile
import venv
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reporting.results import ROOT, Effort, Figure
from ringstep._api.progress import Progress
from ringstep._cli.measure import Sampler

# A peer's environment also sees the main one's packages, so that all step the same Gymnasium.
# PufferLib's own requirements would replace PyTorch with gigabytes that its vectorizer never uses.
_PEER_PACKAGES = {
    "envpool": ["envpool==1.2.5"],
    "pufferlib": ["--no-deps", "pufferlib-core==3.0.23"],
}
_PATIENCE_SECONDS = 600


@dataclass(frozen=True)
class Entry:
    """`function(env, count, **keywords)` returns a sampler, or that and a note on its settings."""

    function: Callable[..., Any]
    keywords: dict[str, Any]
    peer: str | None = None


def _peer_python(peer: str) -> str:
    home = ROOT / f".venv-peers-{peer}"
    python, stamp = str(home / "bin" / "python"), home / "installed"
    wanted = " ".join([sys.prefix, *_PEER_PACKAGES[peer]])
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Installing in {home.name}: {' '.join(_PEER_PACKAGES[peer])}", file=sys.stderr)
        venv.create(home, clear=True, symlinks=True)
        [packages] = home.glob("lib/python*/site-packages")
        shared = [*site.getsitepackages(), str(ROOT / "build" / "python")]
        (packages / "main.pth").write_text("\n".join(shared))
        install = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*install, *_PEER_PACKAGES[peer]], check=True)
        stamp.write_text(wanted)
    return python


def plain_environment() -> dict[str, str]:
    """Without the shell's limits on threads, so that every library is at its defaults."""
    return {name: text for name, text in os.environ.items() if not name.endswith("_NUM_THREADS")}


@contextlib.contextmanager
def enter(
    entry: Entry, env: str, count: int, checkout: Path = ROOT
) -> Iterator[tuple[Callable[[float], Any], str]]:
    """Starts a contestant, from a built checkout, and gives its sampler and its note."""
    request = [entry.function.__module__, entry.function.__name__, env, count, entry.keywords]
    python = _peer_python(entry.peer) if entry.peer else sys.executable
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
            yield sample, reply()
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def alternate(
    samplers: Mapping[str, Sampler],
    rounds: int,
    seconds: float,
    advance: Callable[[], object] = lambda: None,
) -> dict[str, list[float]]:
    """One sample of each in every round, so that a change in the machine's speed touches all."""
    names = list(samplers)
    samples: dict[str, list[float]] = {name: [] for name in names}
    for first in range(rounds):
        for turn in range(first, first + len(names)):
            name = names[turn % len(names)]
            samples[name].append(samplers[name](seconds))
            advance()
    return samples


def race(
    env: str, count: int, entries: dict[str, Entry], effort: Effort, unit: str = "steps/s"
) -> list[Figure]:
    """Samples the contestants in turns. An entry's keywords may name another `env`."""
    with contextlib.ExitStack() as stack:
        progress = stack.enter_context(Progress("  ", len(entries) * (effort.rounds + 1)))
        samplers, notes = {}, {}
        for name, entry in entries.items():
            samplers[name], notes[name] = stack.enter_context(enter(entry, env, count))
            progress.update()
        samples = alternate(samplers, effort.rounds, effort.seconds, progress.update)
    return [Figure(name, unit, samples[name], note=notes[name]) for name in entries]


def _serve(module: str, function: str, env: str, count: int, keywords: dict[str, Any]) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Simulators print banners.
    opener = getattr(importlib.import_module(module), function)
    opened = opener(**{"env": env, "count": count, **keywords})
    sample, note = opened if isinstance(opened, tuple) else (opened, "")
    print(json.dumps(note), file=replies, flush=True)
    for line in sys.stdin:
        print(json.dumps(sample(float(line))), file=replies, flush=True)
    os.killpg(0, signal.SIGKILL)  # The bench has gone, and some peers' workers would spin on.


if __name__ == "__main__":
    _serve(*json.loads(sys.argv[1]))
