"""Workers take over the script's settings, names, logging and prints."""

import functools
import json
import logging
import os
import sys

import pytest

import ringstep
from on_system import QUICKEST, SHORT_LIMIT, path_with_support
from script_pools import KINDS, Holder, open_pool, play, run_script, step

SCRIPT = """
    import contextlib, io, json, logging, os, pickle, sys, warnings
    import gymnasium as gym, numpy as np
    from script_pools import Holder, open_pool

    logger = logging.getLogger("sim")
    model = None

    class Rival:
        strength = 3

    class Deprecated(UserWarning):
        pass

    class Mine(Holder):
        def read_model(self):
            return model

    def initialize():
        global model
        model = "loaded"
        os.initialized = getattr(os, "initialized", 0) + 1

    def raised(function, *arguments):
        try:
            function(*arguments)
        except Exception as error:
            return type(error).__name__

    def log(env):
        logger.debug("hidden")
        logger.info("speed %d", 5, extra={"lane": 2})
        logging.getLogger("sim.quiet").warning("hidden")
        logging.getLogger("sim.loud").debug("detail")
        try:
            1 / 0
        except ZeroDivisionError:
            logger.exception("crashed")

    def look(env):
        return {
            "hash": [hash("door"), list({"key", "door", "wall", "goal"})],
            "flags": [sys.flags.optimize, sys.stdout.write_through, sys.warnoptions],
            "filters": [raised(warnings.warn, "old", each) for each in (Deprecated, FutureWarning)],
            "ignored": warnings.warn("noisy sensor"),
            "numpy": raised(np.log, 0),
            "initialized": os.initialized,
        }

    if __name__ == "__main__":
        records = []
        handler = logging.Handler()
        handler.emit = lambda each: records.append([handler.format(each), vars(each).get("lane")])
        handlers = [handler, logging.FileHandler("log")]
        logging.basicConfig(level=logging.INFO, handlers=handlers, format="%(message)s")
        logging.getLogger("sim.quiet").setLevel(logging.ERROR)
        logging.getLogger("sim.loud").setLevel(logging.DEBUG)
        warnings.simplefilter("error", Deprecated)
        warnings.filterwarnings("ignore", "noisy")
        np.seterr(divide="raise")
        saved = pickle.dumps(Rival())
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            envs = open_pool(sys.argv[1], [Mine] * 2, num_workers=2, initializer=initialize)
            envs.apply(lambda env: print("é", 1))
            seen = {"printed": printed.getvalue(), "workers": envs.apply(look)}
            seen["main"] = envs.apply(lambda env: pickle.loads(saved).strength)
            seen["missing"] = envs.apply(lambda env: hasattr(sys.modules["__main__"], "nonesuch"))
            seen["model"] = envs.call("read_model")
            envs.apply(log, env_ids=[1])
            envs.close()
        print(json.dumps(seen | {"records": records, "file": open("log").read()}))
"""


@pytest.fixture(scope="module", params=KINDS)
def seen(request, tmp_path_factory):
    flags = ["-u", "-O", "-Werror::FutureWarning"]
    out, errors = run_script(tmp_path_factory.mktemp("script"), SCRIPT, request.param, flags=flags)
    return json.loads(out) | {"errors": errors}


def test_workers_agree_on_hashes(seen):
    first, second = seen["workers"]
    assert first["hash"] == second["hash"]


def test_flags_warning_filters_and_numpys_errors_carry_over(seen):
    for worker in seen["workers"]:
        assert worker["flags"] == [1, True, ["error::FutureWarning"]]
        assert worker["filters"] == ["Deprecated", "FutureWarning"]
        assert worker["numpy"] == "FloatingPointError"
    assert seen["errors"] == ""


def test_the_scripts_classes_are_found_under_main(seen):
    assert (seen["main"], seen["missing"]) == ([3, 3], [False, False])


def test_the_initializer_runs_once_in_each_worker(seen):
    assert [worker["initialized"] for worker in seen["workers"]] == [1, 1]


def test_envs_see_a_global_of_the_script_that_the_initializer_sets(seen):
    assert seen["model"] == ["loaded"] * 2


def test_each_handler_gets_each_record_once_at_the_scripts_levels(seen):
    speed, detail, (crash, _) = seen["records"]
    assert (speed, detail) == (["speed 5", 2], ["detail", None])
    assert crash.startswith("crashed\nTraceback") and "ZeroDivisionError" in crash
    assert seen["file"] == f"speed 5\ndetail\n{crash}\n"


def test_prints_reach_a_replaced_stdout(seen):
    assert seen["printed"] == "é 1\n" * 2


PRINTS = """
    import logging, os, sys
    from script_pools import Holder, open_pool, play

    logger = logging.getLogger("sim")
    logger.addHandler(logging.StreamHandler())  # A worker that imports the script has one too.

    def speak(env):
        print("in the env")
        logger.warning("once")
        return 0

    if __name__ == "__main__":
        factory = lambda: Holder(on_step=speak, on_close=lambda env: print("no newline", end=""))
        with open_pool(sys.argv[1], [factory]) as envs:
            play(envs, 1)
            os.write(1, b"after the step\\n")
"""


@pytest.mark.parametrize("kind", KINDS)
def test_prints_to_a_pipe_appear_line_by_line(kind, tmp_path):
    out, errors = run_script(tmp_path, PRINTS, kind)
    assert (out, errors) == ("in the env\nafter the step\nno newline", "once\n")


def test_records_from_building_to_closing_arrive_and_follow_a_raised_level(caplog):
    def note(text, env=None):
        logging.getLogger("sim").info(text, extra={"callback": lambda: None})
        return 0

    def factory():
        note("built")
        return Holder(
            on_step=functools.partial(note, "step"), on_close=functools.partial(note, "closed")
        )

    caplog.set_level(logging.INFO, "sim")
    with open_pool("fast", [factory]) as envs:
        play(envs, 1)
        with caplog.at_level(logging.ERROR, "sim"):
            step(envs)
        [pid] = envs.worker_pids
    assert [(each.message, each.process) for each in caplog.records] == [
        (text, pid) for text in ("built", "step", "closed")
    ]


@pytest.mark.parametrize("kind", ["fast", QUICKEST])
def test_an_env_that_prints_for_ever_still_times_out(kind, monkeypatch):
    def chatter(env):
        while True:
            print("still here")

    with open(os.devnull, "w") as nowhere:
        monkeypatch.setattr(sys, "stdout", nowhere)
        with open_pool(kind, [lambda: Holder(on_step=chatter)], worker_timeout=SHORT_LIMIT) as envs:
            envs.reset()
            with pytest.raises(ringstep.WorkerTimeout):
                step(envs)
            envs.close(terminate=True)


def test_an_initializer_runs_before_the_factories_and_its_error_is_raised():
    def refuse():
        raise OSError("no licence")

    with pytest.raises(OSError, match="no licence"):
        open_pool("fast", [lambda: 1 / 0], initializer=refuse)
    with pytest.raises(TypeError, match="initializer"):
        open_pool("fast", [Holder], initializer="setup")


@pytest.mark.heavy
def test_prints_appear_in_a_notebooks_cell(tmp_path, monkeypatch):
    from jupyter_client import KernelManager

    cell = f"""if True:
        import sys
        sys.path += {path_with_support().split(os.pathsep)!r}
        from script_pools import Holder, open_pool
        for kind in ("fast", "fork"):
            with open_pool(kind, [Holder]) as envs:
                envs.apply(lambda env: print(kind))
                print("after")
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    manager = KernelManager(transport="ipc", ip="kernel", connection_file="kernel.json")
    manager.start_kernel()
    client, messages = manager.client(), []
    try:
        client.start_channels()
        client.wait_for_ready(60)
        client.execute_interactive(cell, output_hook=messages.append, timeout=60)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    printed = [each["content"] for each in messages if each["msg_type"] == "stream"]
    text = "".join(each["text"] for each in printed if each["name"] == "stdout")
    assert text.split() == ["fast", "after", "fork", "after"]


LOGGERS = """
    import json, logging, sys
    from script_pools import Holder, open_pool

    NAMES = "alone", "reset", "silenced", "bare", "guarded"

    def make():
        reset = logging.getLogger("reset")
        reset.handlers, reset.propagate = [logging.NullHandler()], False
        logging.getLogger("silenced").addHandler(logging.NullHandler())
        if not (guarded := logging.getLogger("guarded")).hasHandlers():
            guarded.addHandler(logging.FileHandler("guarded"))
        return Holder()

    def speak(env):
        for name in NAMES:
            logging.getLogger(name).warning(name)

    if __name__ == "__main__":
        heard, handler = [], logging.Handler()
        handler.emit = lambda record: heard.append(record.getMessage())
        logging.getLogger("alone").propagate = False
        with open_pool(sys.argv[1], [make]) as envs:
            for name in "alone", "reset", "root":
                logging.getLogger(name).addHandler(handler)
            envs.apply(speak)
        print(json.dumps([heard, NAMES, open("guarded").read()]))
"""


@pytest.mark.parametrize("kind", KINDS)
def test_any_loggers_records_reach_handlers_that_the_script_adds_later(kind, tmp_path):
    heard, names, guarded = json.loads(run_script(tmp_path, LOGGERS, kind)[0])
    assert (heard, guarded) == (names, "guarded\n")


OWN_CONFIGURATION = """
    import logging
    from script_pools import Holder, open_pool

    logging.basicConfig(format="script: %(message)s")
    configure = lambda: logging.basicConfig(filename="own", format="own: %(message)s")
    with open_pool("fast", [Holder], initializer=configure) as envs:
        envs.apply(lambda env: logging.warning("hello"))
"""


def test_a_workers_own_basic_config_works_beside_the_scripts(tmp_path):
    assert run_script(tmp_path, OWN_CONFIGURATION)[1] == "script: hello\n"
    assert (tmp_path / "own").read_text() == "own: hello\n"


def test_a_record_that_cannot_reach_the_script_is_printed_once(capfd):
    def in_a_child(env):
        if (child := os.fork()) == 0:
            logging.getLogger("sim").warning("from the child")
            os._exit(0)
        os.waitpid(child, 0)

    with open_pool("fast", [Holder]) as envs:
        envs.apply(in_a_child)
    assert capfd.readouterr().err.splitlines().count("from the child") == 1
