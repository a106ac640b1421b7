"""Writes a C file that compiles only against headers that keep what released headers declared."""

import re

STRUCT = re.compile(r"\bstruct (ringstep_\w+) \{(.*?)\}", re.S)
FUNCTION = re.compile(r"^(RINGSTEP_EXPORT|static inline) ([^(]*?(\w+)\([^;{]*\))", re.M)


def declarations(include):
    text = "".join(path.read_text() for path in sorted(include.rglob("*.h")))
    return re.sub(r"/\*.*?\*/|//[^\n]*", "", text, flags=re.S)


def fields(body):
    body = re.sub(r"\(\*(\w+)\)\s*\([^;]*", r" \1", body)  # A callback becomes a plain field.
    return re.findall(r"(\w+)(?:\[\w+\])*\s*[,;]", body)


def exported(include):
    """The library's functions. A plug-in defines ringstep_env_entry."""
    functions = FUNCTION.findall(declarations(include))
    return {name for how, _, name in functions if how == "RINGSTEP_EXPORT"} - {"ringstep_env_entry"}


def assertions(released, today):
    """`released` and `today` are include directories."""
    old, todays_structs = declarations(released), dict(STRUCT.findall(declarations(today)))
    lines = ["#include <ringstep/ringstep.h>"]

    def require(condition, problem):
        lines.append(f'_Static_assert({condition}, "{problem}");')

    for body in re.findall(r"\benum \{(.*?)\}", old, re.S):
        lines.append(f"enum {{{body.replace('RINGSTEP_', 'OLD_RINGSTEP_')}}};")
        for name in re.findall(r"RINGSTEP_\w+", body):
            require(f"(int){name} == (int)OLD_{name}", f"{name} has another value")
    for name, value in re.findall(r"^#define (\w+) (\(?-?[\d.]+\)?) *$", old, re.M):
        # To ISO C, a comparison of doubles is no constant expression; GCC and Clang fold this one.
        require(f"__builtin_constant_p({name}) ? {name} == {value} : 0", f"{name} has changed")

    for name in re.findall(r"\btypedef struct (\w+)", old):
        require(f"__builtin_types_compatible_p({name}, struct {name})", f"{name} is another type")
    for name, body in STRUCT.findall(old):
        lines.append(f"struct old_{name} {{{body}}};")
        for field in fields(body):
            both = name, f"struct old_{name}"
            types = ", ".join(f"__typeof__(&(({each}*)0)->{field})" for each in both)
            require(f"__builtin_types_compatible_p({types})", f"{name}.{field} has another type")
            offsets = " == ".join(f"offsetof({each}, {field})" for each in both)
            require(offsets, f"{name}.{field} has moved")
        for field in sorted({*fields(todays_structs.get(name, ""))} - {*fields(body)}):
            if field.startswith(("reserved", "padding")):  # It only pushes the next field out.
                continue
            require(
                f"offsetof({name}, {field}) >= sizeof(struct old_{name})",
                f"{name}.{field} is new, and lies within the released size",
            )

    for _, prototype, name in FUNCTION.findall(old):
        lines.append(prototype.replace(f"{name}(", f"old_{name}(") + ";")
        require(
            f"__builtin_types_compatible_p(__typeof__({name}), __typeof__(old_{name}))",
            f"{name} has another prototype",
        )
    return "\n".join(lines) + "\n"
