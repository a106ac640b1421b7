"""Figures from other programs: Google Benchmark's, and the scripts beside this file."""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from arena import plain_environment
from reporting.results import ROOT, Effort, Figure


def _output(command: list[str]) -> str:
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=ROOT / "bench", env=plain_environment()
    )
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr[-4000:]}")
    return done.stdout


def google_benchmark(
    program: str, effort: Effort, pattern: str = ".", checkout: Path = ROOT
) -> dict[str, list[Any]]:
    """The repetitions of each benchmark, which run interleaved."""
    output = _output(
        [
            str(checkout / "build" / "bin" / program),
            f"--benchmark_filter={pattern}",
            f"--benchmark_repetitions={effort.rounds}",
            f"--benchmark_min_time={effort.seconds / 2}",
            "--benchmark_enable_random_interleaving=true",
            "--benchmark_format=json",
        ]
    )
    runs = defaultdict(list)
    report = json.loads(output)["benchmarks"]
    report.sort(key=lambda run: (run["family_index"], run["per_family_instance_index"]))
    for run in report:
        if run.get("error_occurred"):
            raise RuntimeError(f"{run['name']}: {run['error_message']}")
        if run["run_type"] == "iteration":
            if run["iterations"] < 100 and not effort.quick:
                # As when both sides of a spin had to share a core. It would flatter the rest.
                raise RuntimeError(f"{run['name']} made too few trips; is the machine busy?")
            runs[run["run_name"].removesuffix("/real_time")].append(run)
    return runs


def _case(benchmark: str) -> str:
    family, *arguments = benchmark.split("/")
    names = {"bare_spin": "bare spin", "barrier": "ringstep's barrier", "pipes": "pipe"}
    names["c_step"] = "the same through the C API"
    settings = ", ".join(argument.replace(":", "=") for argument in arguments)
    return settings if family == "step" else f"{names.get(family, family)} {settings}".strip()


def latencies(effort: Effort) -> list[Figure]:
    return [
        Figure(percentile, "µs", [[run[percentile] for run in runs]], _case(benchmark))
        for benchmark, runs in google_benchmark("step_bench", effort).items()
        for percentile in ("p50", "p99", "p99.9")
    ]


def paced(effort: Effort) -> list[Figure]:
    units = {"p50": "µs", "p99": "µs", "load": "% of a core"}
    return [
        Figure(name, unit, [[run[name] for run in runs]], case)
        for benchmark, runs in google_benchmark("paced_bench", effort).items()
        for case in ["bare spin" if "paced_spin" in benchmark else benchmark.split("/")[1]]
        for name, unit in units.items()
    ]


def kernel_rates(effort: Effort) -> list[Figure]:
    figures = []
    for benchmark, runs in google_benchmark("kernel_bench", effort, "/float").items():
        family, variant = benchmark.split("/")
        resets = " and resets" if family.endswith("resets") else ""
        name = f"bare kernel{resets} on one core, {variant.replace('_', ', ')}"
        figures.append(Figure(name, "steps/s", [[run["items_per_second"] for run in runs]]))
    return figures


def _script(name: str, effort: Effort) -> Any:
    command = [sys.executable, "-m", f"programs.{name}", *(["--quick"] if effort.quick else [])]
    return json.loads(_output(command))


def _story(function: str, **keywords: int) -> Any:
    imports = f"import json; from programs.story_bench import {function}"
    code = f"{imports}; print(json.dumps({function}(**{keywords})))"
    return json.loads(_output([sys.executable, "-c", code]).splitlines()[-1])


def start_up(effort: Effort) -> list[Figure]:
    run = _story("start_up", num_envs=1 if effort.quick else 16, repeats=1)
    return [
        Figure(name, unit, [[run[kind][key] * scale]], kind)
        for kind in ("ShmVecEnv", "SubprocVecEnv")
        for name, unit, key, scale in (
            ("time", "s", "seconds", 1),
            ("memory", "MB", "pss_bytes", 1e-6),
        )
    ]


def opaque_info(effort: Effort) -> list[Figure]:
    run = _story(
        "opaque_info", **({"num_envs": 1, "repeats": 1} if effort.quick else {"repeats": 10})
    )
    return [
        Figure(f"{kind} info", "ms", [[run[f"{kind}_info_seconds"] * 1e3]])
        for kind in ("real", "empty")
    ]


def ray(effort: Effort) -> list[Figure]:
    cases = {
        "1 ms": ("1 ms a step", "steps/s"),
        "nothing": ("do-nothing envs", "steps/s"),
        "overhead": ("time that Ray adds to a step", "µs"),
    }
    samples = _script("ray_bench", effort)
    return [
        Figure(name, unit, [each], case)
        for key, (case, unit) in cases.items()
        for name, each in samples[key].items()
    ]
