"""The `ringstep` command: its arguments, and what it prints."""

import argparse
import ast
import contextlib
import functools
import importlib
import importlib.util
import json
import math
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ringstep import _core
from ringstep._api.make import EnvName
from ringstep._cli import bench, check
from ringstep._codec.engine_errors import env_error_in
from ringstep._errors import BadType, BadValue
from ringstep._pool.sources.native import native_name
from ringstep._system.libraries import c_run_time

_COULD_NOT_RUN, _INTERRUPTED = 2, 130  # exit statuses


def find_env(name: str) -> EnvName:
    """`module:name` is a factory if the module has that name, and otherwise Gymnasium's id."""
    module, colon, attribute = name.partition(":")
    parts = attribute.split(".")
    if native_name(name) or not colon or not all(part.isidentifier() for part in parts):
        return name
    try:
        imported: Any = importlib.import_module(module)
    except SystemExit as request:
        raise BadValue(
            f"importing {module} called sys.exit({request.code!r}). If it is a script, put what it "
            'runs under `if __name__ == "__main__":`.'
        ) from None
    if not hasattr(imported, parts[0]):
        return name
    factory: Callable[..., Any] = functools.reduce(getattr, parts, imported)
    return factory


def _keyword(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals or not key.isidentifier():
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    try:
        return key, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return key, value


def _at_least(least: float, kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= (value := kind(text)) < math.inf:
            raise argparse.ArgumentTypeError(f"it must be at least {least}, not {text}")
        return value

    return number


def _parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument(
        "env", metavar="ENV", help="a Gymnasium or built-in id, module:factory, or a plug-in's path"
    )
    shared.add_argument(
        "-k",
        "--keyword",
        type=_keyword,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a keyword for the env; may be repeated",
    )
    shared.add_argument("--json", action="store_true", help="print JSON instead of text")

    parser = argparse.ArgumentParser(prog="ringstep", description="Try your env under ringstep.")
    parser.add_argument("--version", action="version", version=f"ringstep {_core.version}")
    commands = parser.add_subparsers(dest="command", required=True)

    timing = commands.add_parser("bench", parents=[shared], help="find the fastest settings")
    timing.set_defaults(run=_bench)
    timing.add_argument(
        "-n", "--num-envs", type=_at_least(1, int), default=16, metavar="N", help="default: 16"
    )
    timing.add_argument(
        "--workers", type=_at_least(0, int), nargs="+", metavar="N", help="worker counts to try"
    )
    timing.add_argument(
        "--seconds", type=_at_least(0, float), default=2.0, help="to time each for; default: 2"
    )
    timing.add_argument("--plot", metavar="FILE", help="also draw the rates (needs matplotlib)")

    trial = commands.add_parser("check", parents=[shared], help="find what would hurt or surprise")
    trial.set_defaults(run=_check)
    trial.add_argument(
        "--steps", type=_at_least(1, int), default=200, help="in each of three runs; default: 200"
    )
    return parser


@contextlib.contextmanager
def _for_envs_code() -> Iterator[None]:
    """Keeps what envs print out of the report, and this command's arguments from their parsers."""
    sys.stdout.flush()
    saved, argv = os.dup(1), sys.argv
    os.dup2(2, 1)
    sys.argv = argv[:1]
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        sys.argv = argv
        # What they have left in Python's buffer, or in C's.
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
        c_run_time().fflush(None)
        os.dup2(saved, 1)
        os.close(saved)


def _report(text: str) -> None:
    try:
        print(text, flush=True)
    except OSError as error:
        raise BadValue(f"the report cannot be written to stdout: {error}") from None


def _complain(message: str) -> None:
    with contextlib.suppress(OSError, ValueError):  # The exit status still shows the failure.
        if sys.stderr is not None:
            print(f"ringstep: {message}", file=sys.stderr, flush=True)


def _check_plot(path: str) -> None:
    """Refuses a plot that cannot be written, before the measuring has taken its time."""
    if importlib.util.find_spec("matplotlib") is None:
        raise BadValue("--plot needs matplotlib: pip install matplotlib")
    if not os.path.isdir(directory := os.path.dirname(path) or "."):
        raise BadValue(f"--plot: there is no directory {directory}")
    if os.path.isdir(path) or not os.access(path if os.path.exists(path) else directory, os.W_OK):
        raise BadValue(f"--plot: {path} cannot be written")


def _bench(arguments: argparse.Namespace) -> int:
    if arguments.plot is not None:
        _check_plot(arguments.plot)
        arguments.plot = os.path.abspath(arguments.plot)  # An env may change directory.
    with _for_envs_code():
        env, keywords = find_env(arguments.env), dict(arguments.keyword)
        trials = bench.trials_for(env, keywords, arguments.num_envs, arguments.workers)
        bench.run_trials(trials, arguments.seconds)
        default = bench.default_workers(env, keywords, arguments.num_envs)
        others = bench.alternatives(env, keywords, arguments.num_envs)
        ran = [each for each in bench.run_trials(others, arguments.seconds) if not each.error]
    report = bench.Report(arguments.env, arguments.num_envs, trials, default, ran)
    _report(json.dumps(report.data(), indent=2) if arguments.json else report.text())
    if arguments.plot is not None:
        report.plot(arguments.plot)
    return 0


def _check(arguments: argparse.Namespace) -> int:
    with _for_envs_code():
        found = check.check(find_env(arguments.env), dict(arguments.keyword), arguments.steps)
    if arguments.json:
        _report(json.dumps({"env": arguments.env, "findings": check.data(found)}, indent=2))
    else:
        _report(check.text(arguments.env, found))
    return 1 if found else 0


def _run(arguments: argparse.Namespace) -> int:
    try:
        if sys.stdout is None:
            raise BadValue("the report cannot be written to stdout, which is closed")
        with contextlib.suppress(FileNotFoundError):
            if os.getcwd() not in sys.path:  # The env's module may be there, as with `python -m`.
                sys.path.insert(0, os.getcwd())
        return int(arguments.run(arguments))
    except BaseException as error:
        shown = env_error_in(error) or error
        if isinstance(shown, KeyboardInterrupt):
            _complain("interrupted")
            return _INTERRUPTED
        if isinstance(shown, SystemExit):
            shown = BadValue(f"the env's code called sys.exit({shown.code!r})")
        kind = "" if type(shown) in (BadValue, BadType) else f"{type(shown).__name__}: "
        _complain(f"{kind}{shown}")
        return _COULD_NOT_RUN


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status."""
    arguments = _parser().parse_args(argv)
    # Another program that runs it, as IPython's %run does, keeps its descriptors as they are.
    if argv is not None or sys.flags.inspect or sys.orig_argv[1 - len(sys.argv) :] != sys.argv[1:]:
        return _run(arguments)
    for number in range(3):  # One that is closed would be taken by the next file to be opened.
        try:
            os.fstat(number)
        except OSError:
            os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)
    sys.stderr = sys.stderr or os.fdopen(2, "w", closefd=False)
    status = _run(arguments)
    with contextlib.suppress(OSError):
        os.dup2(2, 1)  # What the env's code prints at exit is no part of the report.
    return status
