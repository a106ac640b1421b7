"""Closing lets what an env has started finish its files, and ends what overstays."""

import multiprocessing
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import ringstep
from faulty import kill, wait_until, wait_until_gone
from on_system import NOT_FORK
from script_pools import Holder, listening, open_pool

LATE = 6  # seconds: longer than a step that hangs gets


def write_late(path):
    time.sleep(LATE)
    path.write_text("whole")


def start_thread(path):
    threading.Thread(target=write_late, args=[path]).start()


def start_process(path):
    multiprocessing.get_context("spawn").Process(target=write_late, args=[path]).start()


def start_encoder(path):
    """As a video's encoder does, it writes its file once its input has ended."""
    code = "import sys, time; text = sys.stdin.read(); time.sleep(0.5); "
    code += "open(sys.argv[1], 'w').write(text)"
    program = subprocess.Popen([sys.executable, "-Sc", code, path], stdin=subprocess.PIPE)
    program.stdin.write(b"whole")
    program.stdin.close()


def start_server(env):
    env.server = subprocess.Popen([sys.executable, "-Sc", "import time; time.sleep(600)"])
    return env.server.pid


def test_close_waits_for_threads_and_children_that_are_still_writing(tmp_path):
    def file_after_close(kind, start):
        path = tmp_path / f"{kind}-{start.__name__}"
        options = {} if kind == "fast" else {"daemon": False}
        with open_pool(kind, [lambda: Holder(on_close=lambda env: start(path))], **options) as envs:
            envs.reset()
        return path.exists() and path.read_text()

    cases = [
        (kind, start) for kind in ("fast", NOT_FORK) for start in (start_thread, start_process)
    ]
    cases.append(("fast", start_encoder))
    with ThreadPoolExecutor(len(cases)) as threads:
        files = list(threads.map(file_after_close, *zip(*cases, strict=True)))
    assert files == ["whole"] * len(cases)


def test_a_program_that_an_env_leaves_running_is_named_and_killed():
    with listening() as heard, open_pool("fast", [Holder], close_timeout=None) as envs:
        servers = envs.apply(start_server)
    assert any("env 0" in each and "killing" in each for each in heard)
    wait_until_gone(servers)


def test_the_children_of_a_worker_that_has_died_are_not_waited_for():
    with listening() as heard, open_pool("fast", [Holder]) as envs:
        servers = envs.apply(start_server)
        kill(envs.worker_pids[0])
    assert not heard
    wait_until_gone(servers)


def test_an_env_whose_steps_are_slow_finishes_its_last_one_and_is_closed(tmp_path):
    def take_time(env):
        (tmp_path / str(seconds := env.times.pop(0))).touch()
        time.sleep(seconds)

    def make():
        return Holder(
            times=[2, LATE], on_step=take_time, on_close=lambda env: (tmp_path / "closed").touch()
        )

    with ringstep.ShmVectorEnv([make], num_workers=1) as envs:
        envs.reset()
        envs.step([0])
        envs.send([0])
        wait_until((tmp_path / str(LATE)).exists)
    assert (tmp_path / "closed").exists()
