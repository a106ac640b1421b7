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
from ringstep._cli import bench, check
from ringstep._errors import BadType, BadValue, EnvError
from ringstep._make import EnvName, native_name


def find_env(name: str) -> EnvName:
    """`module:name` is a factory if the module has that name, and otherwise Gymnasium's id."""
    module, colon, attribute = name.partition(":")
    parts = attribute.split(".")
    if native_name(name) or not colon or not all(part.isidentifier() for part in parts):
        return name
    imported: Any = importlib.import_module(module)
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
def _stdout_to_stderr() -> Iterator[None]:
    """Keeps what envs print, here or in workers, out of the report."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def _bench(arguments: argparse.Namespace) -> int:
    # Both would otherwise show only after the measuring.
    if arguments.plot and importlib.util.find_spec("matplotlib") is None:
        raise BadValue("--plot needs matplotlib: pip install matplotlib")
    if arguments.plot and not os.path.isdir(os.path.dirname(arguments.plot) or "."):
        raise BadValue(f"--plot: there is no directory {os.path.dirname(arguments.plot)}")
    with _stdout_to_stderr():
        env, keywords = find_env(arguments.env), dict(arguments.keyword)
        contestants = bench.line_up(env, keywords, arguments.num_envs, arguments.workers)
        trials = bench.run_trials(contestants, arguments.seconds)
    report = bench.Report(arguments.env, arguments.num_envs, trials)
    print(json.dumps(report.data(), indent=2) if arguments.json else report.text())
    if arguments.plot:
        report.plot(arguments.plot)
    return 0


def _check(arguments: argparse.Namespace) -> int:
    with _stdout_to_stderr():
        found = check.check(find_env(arguments.env), dict(arguments.keyword), arguments.steps)
    if arguments.json:
        print(json.dumps({"env": arguments.env, "findings": check.data(found)}, indent=2))
    else:
        print(check.text(arguments.env, found))
    return 1 if found else 0


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())  # As `python -m` does, for a module beside the user.
    try:
        return int(arguments.run(arguments))
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        # The cause of an env's own exception names the env and has the worker's traceback.
        shown = error.__cause__ if isinstance(error.__cause__, EnvError) else error
        kind = "" if type(shown) in (BadValue, BadType) else f"{type(shown).__name__}: "
        print(f"ringstep: {kind}{shown}", file=sys.stderr)
        return 2
