"""The command's exit status, when the env's code or the surroundings get in its way."""

import contextlib
import json
import os
import signal
import subprocess
import sys

import pytest

from facts import mentions
from faulty import wait_until, wait_until_gone
from on_system import SIGKILL, SUPPORT, WINDOWS, path_with_support

CHECK = ["check", "ending_envs:Ending", "--steps", "2"]
BENCH = ["bench", "ending_envs:Ending", "-n", "1", "--seconds", "0.01", "--workers", "0"]
NATIVE = ["check", "ringstep/CartPole-v1", "--steps", "2"]


def start(arguments, ending="", variables=(), shell=None, **options):
    return subprocess.Popen(
        [
            *(["sh", "-c", shell, "sh"] if shell else []),
            sys.executable,
            "-m",
            "ringstep",
            *arguments,
        ],
        cwd=SUPPORT / "envs",
        env=os.environ | {"ENDING": ending, "PYTHONPATH": path_with_support()} | dict(variables),
        text=True,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
    )


def run(*arguments, **options):
    with start(*arguments, **options) as process:
        out, err = process.communicate()
    return process.returncode, out, err


@pytest.mark.parametrize(
    ("arguments", "ending", "status", "facts"),
    [
        (CHECK, "import sys.exit", 2, ["importing", "ending_envs", "sys.exit(None)"]),
        (BENCH, "import sys.exit(1)", 2, ["importing", "ending_envs", "sys.exit(1)"]),
        (CHECK, "import cancel", 2, ["CancelledError"]),
        (CHECK, "import interrupt", 130, ["interrupted"]),
        (CHECK, "factory sys.exit", 2, ["code 0", "construction"]),
        (BENCH, "reset sys.exit", 2, ["reset", "SystemExit"]),
    ],
)
def test_a_command_that_was_cut_short_says_so(arguments, ending, status, facts):
    got, out, err = run(arguments, ending)
    assert (got, out) == (status, "")
    assert mentions(err.partition("ringstep: ")[2], *facts)


@pytest.mark.parametrize(
    ("arguments", "ending", "status"),
    [
        (CHECK, "import os._exit(0)", 0),
        (CHECK, "import os._exit(1)", 1),
        (CHECK, "import kill", 9 if WINDOWS else -9),
        (BENCH, "step exit(0)", 0),
    ],
)
def test_code_that_ends_the_process_decides_the_status_and_no_report_comes(
    arguments, ending, status
):
    assert run(arguments, ending)[:2] == (status, "")


@pytest.mark.parametrize(
    ("ending", "facts"),
    [
        ("step interrupt", ["KeyboardInterrupt"]),
        ("close os._exit(0)", ["code 0", "during close"]),
        ("close quietly", ["code 0", "during close"]),
        ("close raise", ["OSError"]),
    ],
)
def test_check_counts_these_as_the_envs_failure(ending, facts):
    status, out, _ = run([*CHECK, "--json"], ending)
    [finding] = json.loads(out)["findings"]
    assert (status, finding["check"]) == (1, "failure") and mentions(finding["message"], *facts)


@pytest.mark.parametrize("ending", ["import parse", "import print", "exit print"])
def test_a_module_neither_sees_the_arguments_nor_spoils_the_report(ending):
    status, out, _ = run([*BENCH, "--json"], ending)
    assert status == 0 and json.loads(out)["settings"] == {"num_workers": 0}


def test_an_exit_handler_that_calls_sys_exit_does_not_change_the_status():
    assert run([*BENCH, "-k", "no_such=1"], "exit sys.exit")[0] == 2


@pytest.mark.parametrize("redirection", ["", ">&-", ">/dev/full"])
def test_a_report_that_cannot_be_written_is_an_error(redirection):
    reader, writer = os.pipe()
    os.close(reader)
    status, _, err = run(NATIVE, shell=f'exec "$@" {redirection}', stdout=writer)
    os.close(writer)
    assert status == 2 and err.startswith("ringstep: ")
    assert mentions(err.splitlines()[0], "report", "stdout")


def test_it_needs_neither_stderr_nor_a_working_directory(tmp_path):
    shell = f'cd "{tmp_path}" && rmdir "$PWD" && exec "$@" 2>&-'
    assert run(NATIVE, shell=shell)[:2] == (0, "ringstep/CartPole-v1: found nothing.\n")


def test_a_plot_that_cannot_be_written_is_refused_before_measuring(tmp_path):
    expected = 2, "", f"ringstep: --plot: {tmp_path} cannot be written\n"
    assert run([*BENCH, "--plot", str(tmp_path)]) == expected


@pytest.mark.parametrize(
    ("send", "number", "status"),
    [("kill", signal.SIGINT, 130), ("killpg", signal.SIGINT, 130), ("kill", SIGKILL, -9)],
)
def test_a_signal_ends_all_of_it(send, number, status, tmp_path):
    note = tmp_path / "pid"
    with start(
        CHECK,
        "import linger",
        {"LINGERING": str(note)},
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_until(lambda: note.exists() and note.read_text())
            getattr(os, send)(process.pid, number)
            assert process.wait() == status
            wait_until_gone([int(note.read_text())])
            assert process.stderr.read() == "ringstep: interrupted\n" * (status == 130)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
