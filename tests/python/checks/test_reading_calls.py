"""Which calls are taken to only read."""

import math

import numpy as np
import pytest

from ringstep._checks.reading_calls import only_reads


class Part:
    def size(self):
        return len(self.items)

    def grow(self):
        self.items.append(0)


def method(body):
    source = f"def method(self, value):\n    {body}"
    exec(source, {"np": np, "math": math}, made := {})
    return made["method"]


@pytest.mark.parametrize(
    "body",
    [
        "return self.level",
        "return np.sum(np.multiply(self.weights, 2))",
        "return self.part.size() + math.sqrt(self.table[value].get('a', 0))",
        "mask = np.zeros(3, bool); mask[self.allowed] = True; return mask",
        "found = {}; found['a'] = np.linalg.norm(self.state - value); return found",
        "rows = []; rows.append(float(self.state.sum())); return [each.x for each in rows]",
        "total = 0\n    for each in self.table.values(): total += each\n    return total",
        "return f'{self.level}' if value else self.state.copy()",
    ],
)
def test_it_reads(body):
    assert only_reads(method(body), [Part])


@pytest.mark.parametrize(
    "body",
    [
        "self.level = value",
        "self.table['a'] = value",
        "self.table.update(value)",
        "del self.table[value]",
        "self.part.grow()",
        "setattr(self, 'level', value)",
        "state = self.state; state += value",
        "row = self.table.get('a'); row[0] = value",
        "for each in self.parts: each.speed = value",
        "table = self.table\n    if value: table = {}\n    table['a'] = 1",
        "[each.clear() for each in self.parts]",
        "np.copyto(self.state, value)",
        "np.add(self.state, 1, out=self.state)",
        "self.np_random.random()",
        "np.random.seed(value)",
        "self.simulator.configure(*value)",
        "value(self)",
        "np.multiply(self.weights, 2, self.weights)",
        "{'easy': self.part.grow}[value]()",
        "{'goal': self.goals}[value].append(1)",
        "goals = self.goals if value else []; goals.append(1)",
        "goals = self.goals\n    if value: goals = list(goals)\n    goals.append(1)",
        "(self.part.grow if value else self.part.size)()",
        "global level; level = value",
    ],
)
def test_it_may_write(body):
    assert not only_reads(method(body), [Part])
