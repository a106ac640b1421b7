"""The source keeps the shape that docs/architecture.md describes."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PACKAGE = ROOT / "bindings/python/ringstep"
ENGINE_FOLDERS = ["values", "protocol", "worker", "plugin", "transport", "supervise", "pool", "api"]
# Standard C, which env.h needs, and the libraries' own.
PORTABLE = re.compile(r"(stddef|stdint|string|concurrentqueue)\.h|(nanobind|numpy)/.*")


def includes(folder, brackets='""'):
    pattern = rf"^#include {brackets[0]}(.*){brackets[1]}"
    found = [
        (path.relative_to(ROOT), name)
        for path in (ROOT / folder).rglob("*.[ch]*")
        for name in re.findall(pattern, path.read_text(errors="replace"), re.MULTILINE)
    ]
    assert found
    return found


@pytest.mark.parametrize("layer", ["shm", "engine", "bindings", "envs"])
def test_only_a_systems_own_folder_includes_its_headers(layer):
    assert [
        (path, name)
        for path, name in includes(layer, "<>")
        if (name.endswith(".h") or name == "csignal")
        and not PORTABLE.fullmatch(name)
        and not path.match("shm/os/*/*")
        and (path.name, name) != ("processor.hpp", "intrin.h")
    ] == []


@pytest.mark.parametrize("layer", ["shm", "engine", "bindings", "envs"])
def test_a_gnu_extension_is_under_a_condition(layer):
    """For MSVC. It never reads the sources for POSIX."""
    extension = re.compile(r"__attribute__|__builtin_|__int128|\basm\b|#pragma GCC|\btypeof\b")
    unguarded = []
    for path in (ROOT / layer).rglob("*.[ch]*"):
        if path.suffix not in (".h", ".hpp", ".cpp") or path.parent.name in ("linux", "posix"):
            continue
        depth = -(path.suffix == ".h")  # A C header has an include guard.
        for line in path.read_text("utf-8").splitlines():
            depth += line.startswith("#if") - line.startswith("#endif")
            if depth < 1 and extension.search(line):
                unguarded.append((path.name, line))
    assert unguarded == []


def test_shm_and_envs_see_nothing_of_the_engine():
    assert [each for each in includes("shm") if not each[1].startswith("shm/")] == []
    hidden = ("shm/", "ringstep/engine/", *(f"{folder}/" for folder in ENGINE_FOLDERS))
    assert [each for each in includes("envs") if each[1].startswith(hidden)] == []


def test_each_folder_of_the_engine_includes_only_those_before_it():
    assert {path.name for path in (ROOT / "engine/src").iterdir()} == set(ENGINE_FOLDERS)
    for place, folder in enumerate(ENGINE_FOLDERS):
        later = tuple(f"{each}/" for each in ENGINE_FOLDERS[place + 1 :])
        assert [
            each for each in includes(f"engine/src/{folder}") if each[1].startswith(later)
        ] == []


def imports(path):
    """Also those inside functions, and those for type checkers."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "ringstep":
            yield from (f"{node.module}.{alias.name}".split(".")[1:] for alias in node.names)


@pytest.mark.parametrize("depth", [1, 2], ids=["packages", "modules"])
def test_python_has_no_import_cycle(depth):
    graph = {}
    for path in PACKAGE.rglob("*.py"):
        name = path.relative_to(PACKAGE).with_suffix("").parts[:depth]
        targets = {tuple(to[: depth if (PACKAGE / to[0]).is_dir() else 1]) for to in imports(path)}
        graph.setdefault(name, set()).update(targets - {name})
    order = [name[0] for name in graphlib.TopologicalSorter(graph).static_order()]
    assert order.index("_pool") < order.index("sb3")
