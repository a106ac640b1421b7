"""Measures this checkout's build against another's, the two alternating in one run.

Make the other with `git worktree add DIR COMMIT` and `DIR/dev build`. Nothing is written.
"""

import argparse
import contextlib
import functools
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from arena import alternate, enter
from programs import runner
from reporting.results import ROOT, Effort
from ringstep._cli.measure import Sampler, short, spread
from rows.measuring import CARTPOLE, CHEETAH, NATIVE_CARTPOLE, vector

# Processes differ in speed for as long as they live, so each side is started several times.
ROUNDS_FOR_EACH_START, SECONDS = 10, 0.1

Opener = Callable[[Path], contextlib.AbstractContextManager[Sampler]]


def from_python(env: str, count: int, **options: int) -> Opener:
    return functools.partial(enter, vector("ringstep", **options), env, count)


def from_cpp(case: str) -> Opener:
    """Its figure is round trips a second, from their median time."""

    def sample(checkout: Path, seconds: float) -> float:
        runs = runner.google_benchmark("step_bench", Effort(1, seconds), case, checkout)
        [[run]] = runs.values()
        return 1e6 / float(run["p50"])

    return lambda checkout: contextlib.nullcontext(functools.partial(sample, checkout))


_OPEN_AND_RESET = """
import sys, time, ringstep
start = time.perf_counter()
ringstep.make_vec(sys.argv[1], int(sys.argv[2])).reset(seed=0)
print(time.perf_counter() - start)
"""


_REPEAT_CALL = """
    call()  # The first may do more: a snapshot is read back, and a worker may import.
    for seconds in map(float, sys.stdin):
        start, calls = time.perf_counter(), 0
        while (passed := time.perf_counter() - start) < seconds:
            call()
            calls += 1
        print(calls / passed, flush=True)
"""


_SAVE_OR_RESTORE = """
import sys, time, ringstep
with ringstep.make_vec(sys.argv[1], int(sys.argv[2])) as envs:
    envs.reset(seed=0)
    envs.step(envs.action_space.sample())
    saved = envs.snapshot()
    call = envs.snapshot if sys.argv[3] == "snapshot" else lambda: envs.restore(saved)
"""


_ROLL_OUT_POLICY = """
import sys, time, ringstep, torch
from torch.nn import Linear, Sequential, Tanh
torch.set_num_threads(1)
torch.manual_seed(0)
with ringstep.make_vec(sys.argv[1], int(sys.argv[2])) as envs:
    [inputs], [outputs] = envs.single_observation_space.shape, envs.single_action_space.shape
    net = Sequential(Linear(inputs, 64), Tanh(), Linear(64, 64), Tanh(), Linear(64, outputs))

    def policy(observations, env_ids):
        with torch.no_grad():
            return net(torch.as_tensor(observations, dtype=torch.float32)).numpy()

    envs.reset(seed=0)
    call = lambda: envs.rollout(policy=policy, steps=int(sys.argv[3]))
"""


def _variables(checkout: Path) -> dict[str, str]:
    return os.environ | {"PYTHONPATH": str(checkout / "build" / "python")}


def starting(env: str, count: int) -> Opener:
    """Its figure is starts a second, each to the end of a first reset, in a new interpreter."""

    def sample(checkout: Path, _seconds: float) -> float:
        command = [sys.executable, "-c", _OPEN_AND_RESET, env, str(count)]
        return 1 / float(subprocess.check_output(command, env=_variables(checkout)).split()[-1])

    return lambda checkout: contextlib.nullcontext(functools.partial(sample, checkout))


def calling(program: str, *arguments: object) -> Opener:
    """Its figure is calls a second. `program` ends in a block that defines `call`."""

    def sample(process: subprocess.Popen[str], seconds: float) -> float:
        print(seconds, file=process.stdin, flush=True)
        return float(process.stdout.readline())

    @contextlib.contextmanager
    def start(checkout: Path) -> Iterator[Sampler]:
        command = [sys.executable, "-c", program + _REPEAT_CALL, *map(str, arguments)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=_variables(checkout), **pipes) as process:
            sample(process, SECONDS)  # Until it has started, it would disturb the other side.
            yield functools.partial(sample, process)

    return start


CASES = {
    "nothing": from_python("nothing", 64),
    "cartpole16": from_python(CARTPOLE, 16),
    "cartpole64": from_python(CARTPOLE, 64),
    "crowded": from_python(CARTPOLE, 16, num_workers=16),
    "cheetah": from_python(CHEETAH, 16),
    "native": from_python(NATIVE_CARTPOLE, 4096),
    "start": starting(CARTPOLE, 16),
    **{
        f"{call}-{name}": calling(_SAVE_OR_RESTORE, env, 16, call)
        for name, env in (("cartpole", CARTPOLE), ("cheetah", CHEETAH))
        for call in ("snapshot", "restore")
    },
    "policy": calling(_ROLL_OUT_POLICY, CHEETAH, 16, 128),
    "probe": from_cpp("envs:1/workers:1/bytes:4/"),
    "probe1024": from_cpp("envs:1024/workers:1/bytes:4/"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the other checkout")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--starts", type=int, default=8, help="of each side; default: 8")
    arguments = parser.parse_args()
    checkouts = {"this": ROOT, "other": arguments.other.resolve()}
    for name in arguments.only:
        samples: dict[str, list[float]] = {side: [] for side in checkouts}
        for _ in range(arguments.starts):
            with contextlib.ExitStack() as stack:
                samplers = {
                    side: stack.enter_context(CASES[name](path)) for side, path in checkouts.items()
                }
                for side, more in alternate(samplers, ROUNDS_FOR_EACH_START, SECONDS).items():
                    samples[side] += more
        medians = {side: statistics.median(each) for side, each in samples.items()}
        sides = [
            f"{side} {short(medians[side])}/s ±{spread(samples[side]):.0%}" for side in samples
        ]
        print(
            f"{name:<18}{medians['this'] / medians['other']:.3f}x   {', '.join(sides)}", flush=True
        )


if __name__ == "__main__":
    main()
