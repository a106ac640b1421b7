"""`ringstep bench`: one env under several worker counts, and under Gymnasium's vector envs."""

import functools
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv

from ringstep import _core
from ringstep._api.make import EnvName, make_vec, python_factory
from ringstep._api.progress import Progress
from ringstep._cli.measure import lock_step, short, spread
from ringstep._cli.plot import draw_bars
from ringstep._pool.sources.native import native_name
from ringstep._worker.script import registries

_SAMPLES = 5
_MOST_ASYNC_ENVS = 256  # It starts a process for each.
_NOISE = 1.05
_REPORTED = ("name", "num_workers", "start_seconds", "samples", "error")


@dataclass
class Trial:
    """A vector env to time, and what it showed. `num_workers` is set for one of ringstep's."""

    name: str
    open: Callable[[], VectorEnv[Any, Any, Any]]
    num_workers: int | None = None
    optional: bool = False  # whether its failure is only noted
    start_seconds: float | None = None
    samples: list[float] = field(default_factory=list)
    error: str | None = None

    @property
    def rate(self) -> float:
        return statistics.median(self.samples)


def default_workers(env: EnvName, keywords: dict[str, Any], num_envs: int) -> int:
    if isinstance(env, str) and env.startswith("ringstep/"):  # It follows from their work.
        with make_vec(env, num_envs, **keywords) as envs:
            return envs.num_workers
    return _core.default_workers(num_envs, _core.core_budget())


def worker_counts(num_envs: int, cores: int) -> list[int]:
    """0, powers of two, the number of cores, and 8 times that for envs that wait."""
    counts = {0, cores, 8 * cores, *(2**power for power in range(cores.bit_length()))}
    return sorted({min(count, num_envs) for count in counts})


def trials_for(
    env: EnvName, keywords: dict[str, Any], num_envs: int, workers: Sequence[int] | None
) -> list[Trial]:
    """Workers come first, so that an env that crashes does so in one, and is reported."""
    counts = workers or worker_counts(num_envs, _core.core_budget())
    trials = [
        Trial(
            f"ringstep, num_workers={count}",
            functools.partial(make_vec, env, num_envs, num_workers=count, **keywords),
            count,
        )
        for count in sorted({min(count, num_envs) for count in counts})
    ]
    if native_name(env) is None:
        factories = [python_factory(env, keywords)] * num_envs
        trials += [
            Trial(peer.__name__, functools.partial(peer, factories), optional=True)
            for peer in (AsyncVectorEnv, SyncVectorEnv)
            if peer is SyncVectorEnv or num_envs <= _MOST_ASYNC_ENVS
        ]
    # Async forks, which is safest before any env has run in this process.
    return sorted(trials, key=lambda each: each.num_workers == 0)


def alternatives(env: EnvName, keywords: dict[str, Any], num_envs: int) -> list[Trial]:
    """The built-in env and the vector env that may stand for a Gymnasium id, by make_vec's call."""
    if not isinstance(env, str) or native_name(env) is not None:
        return []
    spec = registries.find_spec(env)
    calls: list[tuple[str, dict[str, Any]]] = []
    if str(spec.entry_point).startswith("gymnasium.envs.") and spec.namespace is None:
        calls.append((f"ringstep/{spec.id}", {}))  # If there is none, it fails and is left out.
    if spec.vector_entry_point is not None:
        calls.append((env, {"vectorization_mode": "vector_entry_point"}))
    trials = []
    for name, mode in calls:
        words = [repr(name), str(num_envs), *(f"{k}={v!r}" for k, v in (mode | keywords).items())]
        opener = functools.partial(make_vec, name, num_envs, **mode | keywords)
        trials.append(Trial(f"make_vec({', '.join(words)})", opener, optional=True))
    return trials


def _run(trial: Trial, seconds: float, progress: Progress) -> None:
    start = time.perf_counter()
    envs = trial.open()
    try:
        sample = lock_step(envs)
        trial.start_seconds = time.perf_counter() - start
        for _ in range(_SAMPLES):
            trial.samples.append(sample(seconds / _SAMPLES))
            progress.update()
    finally:
        # After a failure, Async would wait for ever for the worker that failed.
        failed = len(trial.samples) < _SAMPLES
        progress.update(_SAMPLES - len(trial.samples))
        envs.close(**{"terminate": True} if failed and isinstance(envs, AsyncVectorEnv) else {})


def run_trials(trials: list[Trial], seconds: float) -> list[Trial]:
    """One at a time, as the envs may be large. Returns them, with their results."""
    with Progress("Stepping", len(trials) * _SAMPLES) as progress:
        for trial in trials:
            try:
                _run(trial, seconds, progress)
            except (Exception, SystemExit) as error:
                if not trial.optional:
                    raise
                trial.start_seconds, trial.samples, trial.error = None, [], repr(error)
    return trials


def table(trials: Sequence[Trial]) -> str:
    """Slowest first, each against SyncVectorEnv if that ran, and else against the slowest."""
    ran = sorted((trial for trial in trials if not trial.error), key=lambda trial: trial.rate)
    base = next((trial for trial in ran if trial.name == "SyncVectorEnv"), ran[0])
    width = max(len(trial.name) for trial in trials)
    lines = [f"{'':<{width}}  env-steps/s  spread  relative  start-up"]
    lines += [
        f"{trial.name:<{width}}  {short(trial.rate):>11}  {f'±{spread(trial.samples):.0%}':>6}"
        f"  {short(trial.rate / base.rate):>7}x  {trial.start_seconds:>6.2f} s"
        for trial in ran
    ]
    lines += [f"{trial.name:<{width}}  failed: {trial.error}" for trial in trials if trial.error]
    return "\n".join(lines)


def recommend(trials: Sequence[Trial], default: int) -> Trial:
    """The default worker count, unless another is clearly faster."""
    return max(
        (trial for trial in trials if trial.num_workers is not None),
        key=lambda trial: trial.rate * (_NOISE if trial.num_workers == default else 1),
    )


@dataclass
class Report:
    env: str
    num_envs: int
    trials: list[Trial]
    default: int  # number of workers
    alternatives: list[Trial] = field(default_factory=list)

    def data(self) -> dict[str, Any]:
        best = recommend(self.trials, self.default)
        return {
            "env": self.env,
            "num_envs": self.num_envs,
            "cores": _core.core_budget(),
            "results": [
                {name: getattr(trial, name) for name in _REPORTED}
                | {"steps_per_second": None if trial.error else trial.rate}
                for trial in self.trials
            ],
            "settings": {"num_workers": best.num_workers},
            "alternatives": [
                {"call": trial.name, "steps_per_second": trial.rate} for trial in self.alternatives
            ],
        }

    def text(self) -> str:
        best = recommend(self.trials, self.default)
        advice = f"Use num_workers={best.num_workers}"
        if best.num_workers == self.default:
            advice += ", which is the default here."
        elif best.num_workers == 0:
            advice += ". The envs then run in your process, where a crash or a hang is not caught."
        else:
            advice += f". The default here is {self.default}."
        fastest = max((each for each in self.trials if not each.error), key=lambda each: each.rate)
        if fastest.num_workers is None:
            advice += f"\n{fastest.name} was faster on this env."
        for trial in self.alternatives:
            hosted = "vector_entry_point" in trial.name
            advice += (
                f"\n\nThis env has {'its own vector env' if hosted else 'a native version'}, which "
                f"made {short(trial.rate)} env-steps/s, {short(trial.rate / best.rate)}x the rate "
                f"of num_workers={best.num_workers}:\n    ringstep.{trial.name}"
                + "\nIts defaults and its episodes may differ from the single env's."
                * hosted
            )
        title = f"{self.num_envs} x {self.env} on {_core.core_budget()} cores"
        return f"{title}\n\n{table(self.trials)}\n\n{advice}"

    def plot(self, path: str) -> None:
        from matplotlib.figure import Figure

        samples = {trial.name: trial.samples for trial in self.trials if not trial.error}
        figure = Figure(figsize=(8, 1 + 0.4 * len(samples)), layout="constrained")
        draw_bars(figure.subplots(), f"{self.num_envs} x {self.env}: env-steps/s", samples)
        figure.savefig(path, dpi=120)
