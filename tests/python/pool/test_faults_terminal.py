"""An env, or a program that it starts, asks a question on the terminal."""

import os
import select
import subprocess
import sys
import termios

import pytest

from faulty import PATIENCE
from on_system import path_with_support

CALLER = """
import fcntl, getpass, os, shlex, subprocess, sys, termios
import ringstep
from faulty import PLUGIN
from on_system import BUILD
from script_pools import Holder, open_pool, play

fcntl.ioctl(0, termios.TIOCSCTTY, 0)
ASK = "printf 'child? ' >/dev/tty; read answer </dev/tty"

def ask(env):
    if env.how == "print":
        return print("printed") or "on"
    if env.how == "getpass":
        return getpass.getpass("secret? ")
    return subprocess.check_output(["sh", "-c", ASK + "; printf $answer"], text=True)

def pool(how):
    return open_pool("fast", [lambda: Holder(on_step=ask, how=how)])

"""


class Terminal:
    """Runs a program with a terminal of its own."""

    def __init__(self, source, stops_writers=False):
        self._ours, theirs = os.openpty()
        settings = termios.tcgetattr(theirs)
        settings[3] |= termios.TOSTOP * stops_writers
        termios.tcsetattr(theirs, termios.TCSANOW, settings)
        self._program = subprocess.Popen(
            [sys.executable, "-c", CALLER + source],
            # Colours would lie inside a traceback's lines.
            env=os.environ | {"PYTHON_COLORS": "0", "PYTHONPATH": path_with_support()},
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
        )
        os.close(theirs)
        self._unread = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._program.kill()
        self._program.wait()
        os.close(self._ours)

    def expect(self, text, then_type=""):
        """Returns what came before the text."""
        while text not in self._unread:
            assert select.select([self._ours], [], [], PATIENCE)[0], self._unread
            try:
                self._unread += os.read(self._ours, 4096).decode()
            except OSError:
                pytest.fail(f"the program ended before {text!r}: {self._unread}")
        before, _, self._unread = self._unread.partition(text)
        os.write(self._ours, then_type.encode())
        return before


def test_an_env_its_child_and_a_wrapper_read_what_is_typed_and_then_the_caller_does():
    source = """
print(play(pool("getpass"), 1), play(pool("child"), 1))
worker = shlex.join([str(BUILD / "lib/ringstep/ringstep-worker"), str(PLUGIN)])
ringstep.make_vec(["sh", "-c", f"{ASK}; test $answer = three && {worker}"], plan="", words=8)
print(input("caller? ").upper())
"""
    with Terminal(source) as terminal:
        terminal.expect("secret? ", "one\n")
        assert "one" not in terminal.expect("child? ", "two\n")
        terminal.expect("['one'] ['two']")
        terminal.expect("child? ", "three\n")
        terminal.expect("caller? ", "four\n")
        terminal.expect("FOUR")


def test_ctrl_c_at_a_prompt_interrupts_the_caller_and_not_the_env():
    source = """
envs = pool("getpass")
try:
    play(envs, 1)
except KeyboardInterrupt:
    print("interrupted")
print(envs.step_wait()[4]["value"])
"""
    with Terminal(source) as terminal:
        terminal.expect("secret? ", "\x03")
        terminal.expect("interrupted", "late\n")
        terminal.expect("['late']")


def test_a_prompt_of_a_job_in_the_background_is_an_error():
    source = """
if os.fork():
    os.wait()
else:
    os.setpgid(0, 0)
    play(pool("child"), 1)
"""
    with Terminal(source) as terminal:
        terminal.expect("WorkerDied: env 0")
        terminal.expect("using the terminal")
        terminal.expect("background")


def test_an_env_may_print_under_tostop():
    with Terminal('print(play(pool("print"), 1))', stops_writers=True) as terminal:
        assert "printed" in terminal.expect("['on']")


def test_an_env_may_set_the_terminals_modes_while_the_job_is_in_the_background():
    source = """
def set_modes(env):
    return termios.tcsetattr(1, termios.TCSANOW, termios.tcgetattr(1)) or "set"

if os.fork():
    os.wait()
else:
    os.setpgid(0, 0)
    print(pool("print").apply(set_modes))
"""
    with Terminal(source) as terminal:
        terminal.expect("['set']")
