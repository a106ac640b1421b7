"""What a function's code reads, calls and assigns, as paths such as `self.table[...].append`.

It follows the bytecode, since an env from a notebook has no source file.
"""

import dis
import enum
import functools
import sys
import types
from typing import NamedTuple

import numpy as np

# The steps of a path are attributes' names, and these. An item with a constant key is `['key']`.
ITEM, SLICE, ITEM_AT_TUPLE, RESULT = "[]", "[:]", "[,]", "()"
COPY = "[copy]"  # a shallow one, whose items are the original's
PICKED = "="  # after an ITEM whose index may be a mask, once a variable holds it

# These functions change their first argument.
_CHANGE_ARGUMENT = {
    *("shuffle", "heappush", "heappop", "heapify", "heapreplace", "heappushpop", "insort"),
    *("copyto", "put", "putmask", "place", "fill_diagonal", "at", "setattr", "delattr", "next"),
}
_NO_FALL_THROUGH = (
    "RETURN_VALUE",
    "RETURN_CONST",
    "RAISE_",
    "RERAISE",
    "JUMP_FORWARD",
    "JUMP_BACK",
)
_LEAVE_THE_TOP = ("POP_", "JUMP", "LIST_", "SET_", "DICT_", "MAP_ADD", "END_", "COPY_FREE_VARS")
_NO_EFFECT = {"PRECALL", "KW_NAMES", "NOP", "RESUME", "EXTENDED_ARG", "MAKE_CELL", "NOT_TAKEN"}
LOAD_CONSTANT = ("LOAD_CONST", "LOAD_SMALL_INT", "LOAD_COMMON_CONSTANT")


class Root(enum.Enum):
    GLOBAL = enum.auto()
    VARIABLE = enum.auto()  # a parameter, or a variable of an enclosing function
    IMPORT = enum.auto()
    LITERAL = enum.auto()  # a constant, or a container that the code has just made
    UNKNOWN = enum.auto()


class Path(NamedTuple):
    root: Root
    name: str = ""
    steps: tuple[str, ...] = ()

    def then(self, step: str) -> "Path":
        return Path(self.root, self.name, (*self.steps, step))

    @property
    def parent(self) -> "Path":
        return Path(self.root, self.name, self.steps[:-1])

    @property
    def names(self) -> tuple[str, ...]:
        return self.name, *self.steps

    @property
    def last_name(self) -> str:
        return self.steps[-1] if self.steps else self.name


class Uses(NamedTuple):
    reads: set[Path]  # with every prefix of each
    writes: set[Path]
    possible_writes: set[Path]  # by `+=`, a ufunc's output and the like, depending on the type
    changes: set[Path]  # the writes that do more than replace None or add a missing key
    additions: set[Path]  # the writes that store a call's result under a missing key
    calls: set[tuple[Path, tuple[Path, ...]]]  # each function, with its arguments
    statements: set[Path]  # the results of calls that it drops
    assignments: set[tuple[str, Path]]  # each attribute's name, with its new value
    returns: set[Path]


_UNKNOWN, _LITERAL = Path(Root.UNKNOWN), Path(Root.LITERAL)
_ABSENT = Path(Root.LITERAL, "absent")
# The stack, and the local variables' values by name. The dict also maps a path to _ABSENT where a
# test has shown that it is None, or a missing key.
_Frame = tuple[list[Path | None], dict[str | Path, Path]]


def _either(one: Path | None, other: Path | None) -> Path | None:
    if one == other:
        return one
    is_new = [each and each.root is Root.LITERAL and not each.steps for each in (one, other)]
    return _LITERAL if all(is_new) else _UNKNOWN


def is_item(step: str) -> bool:
    return step.startswith("[")


def parameters_of(code: types.CodeType) -> tuple[str, ...]:
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def _constant(value: object) -> Path:
    """The path's name is the step that the constant makes when it is used as an index."""
    if type(value) is str or (type(value) is int and abs(value) < 2**32):
        return Path(Root.LITERAL, f"[{value!r}]")
    return Path(Root.LITERAL, {slice: SLICE, tuple: ITEM_AT_TUPLE}.get(type(value), ITEM))


class _Reader:
    """Runs one code object on paths in place of values."""

    def __init__(self, uses: Uses, variables: dict[str | Path, Path]) -> None:
        self._uses, self._variables = uses, variables
        self._picked: set[Path] = set()
        self._stack: list[Path | None] = []

    def run(self, code: types.CodeType) -> None:
        self._free = code.co_freevars
        jumps: dict[int, list[_Frame]] = {}  # by their target
        falls_through = True
        for each in dis.get_instructions(code):
            frames = jumps.get(each.offset, [])
            if frames or not falls_through:
                self._join([(self._stack, self._variables), *frames] if falls_through else frames)
            if each.opcode in dis.hasjrel:
                effect = dis.stack_effect(each.opcode, each.arg, jump=True)
                kept = self._stack[: max(len(self._stack) + min(effect, 0), 0)]
                frame = kept + [_UNKNOWN] * effect, dict(self._variables)
                jumps.setdefault(each.argval, []).append(frame)
                self._note_test(each.opname, frame[1])
            self._step(each)
            falls_through = not each.opname.startswith(_NO_FALL_THROUGH)
        for inner in code.co_consts:
            if type(inner) is types.CodeType:
                own: dict[str | Path, Path] = dict.fromkeys(
                    (*inner.co_varnames, *inner.co_cellvars), _UNKNOWN
                )
                _Reader(self._uses._replace(returns=set()), self._variables | own).run(inner)

    def _note_test(self, op: str, after_jump: dict[str | Path, Path]) -> None:
        """Marks the tested path as absent in the right branch of a test by `is None` or `in`."""
        tested = self._top()
        if op.endswith("_NONE"):
            if tested.steps and is_item(tested.last_name):
                tested = tested.parent.then(ITEM)
            (self._variables if "NOT" in op else after_jump)[tested] = _ABSENT
        elif op.startswith("POP_JUMP") and tested.last_name in ("in", "not in"):
            jumps_if_missing = (tested.last_name == "in") == op.endswith("FALSE")
            item = tested.parent.then(ITEM)
            (after_jump if jumps_if_missing else self._variables)[item] = _ABSENT

    def _join(self, frames: list[_Frame]) -> None:
        """Where branches meet, a value that differs between them becomes unknown.

        `frames` is empty at an exception handler, since no jump leads there.
        """
        stack, variables = frames[0] if frames else ([], self._variables)
        for other_stack, others in frames[1:]:
            stack = list(map(_either, stack, other_stack))
            variables = {
                name: _either(variables.get(name), others.get(name)) or _UNKNOWN
                for name in variables | others
            }
        self._stack, self._variables = stack, variables

    def _top(self) -> Path:
        return (self._stack[-1] if self._stack else None) or _UNKNOWN

    def _pop(self) -> Path:
        return (self._stack.pop() if self._stack else None) or _UNKNOWN

    def _push(self, path: Path) -> None:
        self._uses.reads.add(path)
        self._stack.append(path)

    def _write(self, path: Path, value: Path = _UNKNOWN) -> None:
        self._uses.writes.add(path)
        to_item, was_empty = path.last_name == ITEM, self._variables.pop(path, None) == _ABSENT
        if not was_empty or (to_item and value.last_name not in (RESULT, COPY, SLICE)):
            self._uses.changes.add(path)
        elif to_item:
            self._uses.additions.add(path)

    def _step(self, instruction: dis.Instruction) -> None:
        op, value, number = instruction.opname, instruction.argval, instruction.arg
        effect = dis.stack_effect(instruction.opcode, number, jump=False)
        if op in _NO_EFFECT:
            return
        if "_FAST" in op or op in ("LOAD_DEREF", "STORE_DEREF"):
            self._variable(op, value)
        elif op in ("LOAD_GLOBAL", "LOAD_NAME"):
            null_is_first = sys.version_info < (3, 13)
            self._stack += [None] * (effect - 1) * null_is_first
            self._push(Path(Root.GLOBAL, value))
            self._stack += [None] * (effect - 1) * (not null_is_first)
        elif op in ("LOAD_ATTR", "LOAD_METHOD"):
            self._push(self._pop().then(value))
            self._stack += [None] * effect
        elif op == "LOAD_SUPER_ATTR":
            self._drop(2)
            self._stack.append(None)
            self._call(0)
            self._push(self._pop().then(value))
            self._stack += [None] * (effect + 2)
        elif op == "LOAD_SPECIAL":  # `with` takes __enter__ or __exit__.
            self._stack[-1:] = [_UNKNOWN, None]
        elif op == "IMPORT_NAME":
            _, level = self._pop(), self._pop()
            dots = {"[1]": ".", "[2]": "..", "[3]": "..."}.get(level.name, "")
            self._push(Path(Root.IMPORT, dots + value))
        elif op == "IMPORT_FROM":
            self._push(self._top().then(value))
        elif op == "BINARY_SUBSCR" or (op == "BINARY_OP" and instruction.argrepr == "[]"):
            index, owner = self._pop(), self._pop()
            is_known = is_item(index.name) and not index.steps
            self._push(item := owner.then(index.name if is_known else ITEM))
            if item.last_name in (ITEM, ITEM_AT_TUPLE):
                self._picked.add(item)
        elif op == "BINARY_SLICE":
            self._drop(2)
            self._push(self._pop().then(SLICE))
        elif op == "GET_ITER":  # An iterator stands for what it goes through.
            self._stack += [None] * effect
        elif op == "FOR_ITER":  # From Python 3.15 on, an index lies above the iterator.
            iterators = [each for each in self._stack[-2:] if each is not None]
            self._push((iterators or [_UNKNOWN])[-1].then(ITEM))
        elif op in ("STORE_ATTR", "DELETE_ATTR"):
            self._write(self._pop().then(value))
            if op == "STORE_ATTR":
                self._uses.assignments.add((value, self._pop()))
        elif op in ("STORE_SUBSCR", "DELETE_SUBSCR", "STORE_SLICE"):
            self._drop(2 if op == "STORE_SLICE" else 1)
            owner = self._pop()
            self._write(owner.then(ITEM), _UNKNOWN if op == "DELETE_SUBSCR" else self._pop())
        elif op in ("STORE_GLOBAL", "DELETE_GLOBAL"):
            self._write(Path(Root.GLOBAL, value))
            self._drop(-effect)
        elif op in ("CALL", "CALL_KW"):
            self._drop(op == "CALL_KW")
            self._call(number or 0)
        else:
            self._other(instruction, effect)

    def _drop(self, count: int) -> None:
        del self._stack[max(len(self._stack) - count, 0) :]

    def _variable(self, op: str, names: str | tuple[str, ...]) -> None:
        """One instruction may load or store two."""
        verbs = [each for each in op.split("_") if each in ("LOAD", "STORE", "DELETE")]
        for verb, name in zip(verbs, [names] if isinstance(names, str) else names, strict=False):
            if verb == "LOAD":
                self._push(self._variables.get(name, Path(Root.VARIABLE, name)))
            elif verb == "STORE":
                path = self._pop()
                self._variables[name] = path.then(PICKED) if path in self._picked else path
                if op == "STORE_DEREF" and name in self._free:
                    self._write(Path(Root.VARIABLE, name))

    def _call(self, count: int) -> None:
        arguments = [self._pop() for _ in range(count)][::-1]
        pair = [self._stack.pop() if self._stack else None for _ in range(2)]
        function = pair[1] or pair[0] or _UNKNOWN
        if function == Path(Root.GLOBAL, "type") and count == 1:
            return self._push(arguments[0].then("__class__"))
        if function.last_name in _CHANGE_ARGUMENT and arguments:
            self._write(arguments[0].then(ITEM))
        if type(ufunc := vars(np).get(function.last_name)) is np.ufunc:
            self._uses.possible_writes.update(each.then(ITEM) for each in arguments[ufunc.nin :])
        self._uses.calls.add((function, tuple(arguments)))
        self._push(function.then(RESULT))
        if function.last_name == "copy" and function.steps and not arguments:
            self._stack[-1] = function.parent.then(COPY)
        elif function.last_name in ("copy", "list", "dict") and len(arguments) == 1:
            self._stack[-1] = arguments[0].then(COPY)

    def _other(self, instruction: dis.Instruction, effect: int) -> None:
        op, stack, number = instruction.opname, self._stack, instruction.arg or 0
        if op in ("COPY", "SWAP"):
            stack[:0] = [_UNKNOWN] * (number - len(stack))
            if op == "COPY":
                return stack.append(stack[-number])
            stack[-1], stack[-number] = stack[-number], stack[-1]
            return
        if op == "RETURN_VALUE":
            self._uses.returns.add(self._top())
        if op == "POP_TOP" and self._top().last_name == RESULT:
            self._uses.statements.add(self._top())
        if op == "PUSH_NULL":
            return stack.append(None)
        result = _UNKNOWN
        if op in ("BUILD_SLICE", "BUILD_TUPLE"):
            result = Path(Root.LITERAL, SLICE if op == "BUILD_SLICE" else ITEM_AT_TUPLE)
        elif op in LOAD_CONSTANT:
            result = _constant(instruction.argval)
        elif op.startswith(("BUILD_", "MAKE_FUNCTION")):
            result = _LITERAL
        elif op == "CONTAINS_OP":
            result = self._top().then("not in" if number else "in")
        elif op == "CALL_FUNCTION_EX":
            self._uses.reads.update(each.then(RESULT) for each in stack[effect - 1 :][:2] if each)
        elif op == "BINARY_OP" and len(stack) >= 2:
            in_place = instruction.argrepr.endswith("=")
            result = (stack[-2] or _UNKNOWN) if in_place else _LITERAL
            if in_place:
                self._uses.possible_writes.add(result.then(ITEM))
                result = _LITERAL if result.root is Root.LITERAL else _UNKNOWN
        if op.startswith(_LEAVE_THE_TOP):
            return self._drop(max(-effect, 0))
        # Only the net effect on the stack is known, so infer whether the top item is replaced.
        replaces_top = effect <= 0 or op.startswith("UNPACK")
        self._drop(max(-effect, 0) + replaces_top)
        stack += [result] * (max(effect, 0) + replaces_top)


@functools.lru_cache(4096)
def uses_in(code: types.CodeType) -> Uses:
    """With those of the functions and comprehensions inside it. Callers must not change it."""
    uses = Uses._make(set() for _ in Uses._fields)
    _Reader(uses, {}).run(code)
    return uses
