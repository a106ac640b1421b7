"""Reads the manual's examples, and runs them."""

import re
from pathlib import Path

import numpy as np

import ringstep

ROOT = Path(__file__).parents[4]


def snippets(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def run(*code, **names):
    names |= {"np": np, "ringstep": ringstep}
    for each in code:
        exec(each, names)
    return names
