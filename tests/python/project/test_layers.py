"""The source keeps the shape that docs/architecture.md describes."""

import ast
import graphlib
import re
from collections import Counter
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
    """The package's modules, as paths. Also those inside functions, and for type checkers."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = [node.module] if isinstance(node, ast.ImportFrom) else []
            for alias in node.names:
                top, *parts = ".".join([*prefix, alias.name]).split(".")
                while parts and parts[0] != "_core" and not is_module(parts):
                    parts.pop()
                if top == "ringstep" and parts:
                    yield tuple(parts)


def is_module(parts):
    return PACKAGE.joinpath(*parts).with_suffix(".py").exists()


def name_of(path):
    return path.relative_to(PACKAGE).with_suffix("").parts


MODULES = sorted(PACKAGE.rglob("*.py"))


def test_python_imports_only_from_the_layers_that_the_docs_list_below():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    table = page[page.index("| Layer |") :].partition("\n\n")[0]
    layers = [*re.findall(r"^\| `(_\w+)(?:/|\.py)`", table, re.MULTILINE), "_core"]
    private = {top for top, *_ in map(name_of, MODULES) if re.match("_[a-z]", top)}
    assert private == set(layers[:-1])
    rank = {layer: place for place, layer in enumerate(layers)}  # The public modules come first.
    assert [
        (name, target)
        for name in map(name_of, MODULES)
        for target in imports(PACKAGE.joinpath(*name).with_suffix(".py"))
        if rank.get(target[0], -1) < rank.get(name[0], -1)
    ] == []


def test_python_has_no_import_cycle():
    graph = {name_of(path): set(imports(path)) - {name_of(path)} for path in MODULES}
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order.index(("_pool", "pool")) < order.index(("sb3",))


def test_no_two_python_modules_share_a_name():
    names = Counter(path.stem for path in MODULES if not path.stem.startswith("__"))
    assert [name for name, count in names.items() if count > 1] == []
