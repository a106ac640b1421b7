"""A plug-in for pytest: `--port SYSTEM` leaves out what inapplicable.toml lists, and says so."""

from pathlib import Path

import inapplicable
import pytest

_SHORT = Path(__file__).with_name("short.txt").read_text().splitlines()
_LEFT_OUT = pytest.StashKey[list]()


def pytest_addoption(parser):
    parser.addoption("--port", required=True)
    parser.addoption("--short", action="store_true", help="run only the files in short.txt")


def pytest_configure(config):
    config.stash[_LEFT_OUT] = []


def _reasons(config):
    return inapplicable.reasons(config.getoption("port"), "python")


def pytest_ignore_collect(collection_path, config):
    """A file that is listed as a whole may not even import."""
    root = config.rootpath / "tests/python"
    if collection_path.is_relative_to(root) and collection_path.is_file():
        name = collection_path.relative_to(root).as_posix()
        if config.getoption("short") and name not in _SHORT:
            return True
        if reason := _reasons(config).get(name):
            config.stash[_LEFT_OUT].append(f"(whole files) {reason}")
            return True
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    names = {item: item.nodeid.removeprefix("tests/python/") for item in items}
    whole_suite = not config.getoption("file_or_dir") and not config.getoption("short")
    left_out = {}
    for pattern, reason in _reasons(config).items():
        found = [item for item, name in names.items() if inapplicable.matches(name, pattern)]
        if whole_suite and not found and not (config.rootpath / "tests/python" / pattern).is_file():
            raise pytest.UsageError(f"inapplicable.toml lists {pattern}, and there is no such test")
        left_out |= dict.fromkeys(found, reason)
    items[:] = [item for item in items if item not in left_out]
    config.stash[_LEFT_OUT] += left_out.values()
    if hasattr(config, "workeroutput"):
        config.workeroutput["left_out"] = config.stash[_LEFT_OUT]


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    if "left_out" in getattr(node, "workeroutput", {}):  # Every worker has the same.
        node.config.stash[_LEFT_OUT] = node.workeroutput["left_out"]


def pytest_terminal_summary(terminalreporter, config):
    for line in inapplicable.summary(config.stash[_LEFT_OUT]):
        terminalreporter.write_line(line)
