"""The reader of bytecode finds the same paths in every version of Python."""

import pytest

from ringstep._checks.code_uses import uses_in


def found(body, kind):
    names = {}
    exec(f"class Env:\n def step(self, a):\n  {body}", names)
    paths = getattr(uses_in(names["Env"].step.__code__), kind)
    paths = [each[0] for each in paths] if kind == "calls" else paths
    return {".".join((each.name, *each.steps)) for each in paths}


@pytest.mark.parametrize(
    ("body", "kind", "expected"),
    [
        ("for row in TABLE: row.seen = 1", "writes", "TABLE.[].seen"),
        ("LOG.append([each.x for each in a])", "calls", "LOG.append"),
        ("LOG.last = [each for each in a if each]", "writes", "LOG.last"),
        ("LOG.append(any(each for each in a))", "calls", "LOG.append"),
        ("LOG.append(tuple(each for each in a))", "calls", "LOG.append"),
        ("for row in a:\n   for each in B:\n    if each: break\n   C[row] = 1", "writes", "C.[]"),
        ("row = TABLE[-1]; row[0] = 1", "writes", "TABLE.[-1].[]"),
        ("row = TABLE[a]; row[0] = 1", "writes", "TABLE.[].=.[]"),
        ("TABLE[a:].fill(0)", "calls", "TABLE.[:].fill"),
        ("TABLE[1:2].fill(0)", "calls", "TABLE.[:].fill"),
        ("super().step(a)", "calls", "super"),
        ("super().step(a)", "calls", "super.().step"),
        ("with LOCK: LOG.append(a)", "calls", "LOG.append"),
        ("LOG.append(lambda b=1: a)", "calls", "LOG.append"),
        ("LOG.append(f'{a!r:>{a}}')", "calls", "LOG.append"),
        ("LOG.add(a[1:], b=a if a else None)", "calls", "LOG.add"),
    ],
)
def test_it_finds(body, kind, expected):
    assert expected in found(body, kind)
