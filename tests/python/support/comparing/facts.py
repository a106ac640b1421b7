"""Checks that a message names the facts that a user needs, whatever words connect them.

A fact is the env, a name, a value, the operation, the remedy, or a word or two for the cause. A
phrase that docs/troubleshooting.md lists is a fact too, because users search that page for it.
"""

import re


def _pattern_of(fact):
    """A compiled pattern stands for itself. Anything else is literal, and not part of a word."""
    if isinstance(fact, re.Pattern):
        return f"(?:{fact.pattern})"
    text = str(fact)
    pattern = re.escape(text)
    if re.match(r"\w", text):
        pattern = rf"\b{pattern}"
    if re.search(r"\w\Z", text):
        pattern += r"\b"
    # Nor is a number a part of another: 2 is not in -2, 0.2, 2.5, 2,000 or the range 2-3.
    if text[0].isdigit():
        pattern = rf"(?<!-)(?<!\d[.,]){pattern}"
    if text[-1].isdigit():
        pattern += r"(?![-.,]\d)"
    return pattern


def in_order(*facts):
    """One fact made of several on a line, for values that would mislead if they changed places."""
    return re.compile(".*".join(map(_pattern_of, facts)))


def naming(*facts):
    """A pattern for `match=` that needs every fact, in any order and on any line."""
    return r"\A" + "".join(rf"(?=[\s\S]*?{_pattern_of(fact)})" for fact in facts)


def mentions(text, *facts):
    return re.search(naming(*facts), text) is not None
