"""The tables of docs/performance.md and of the README."""

import re
from collections.abc import Iterable, Sequence

from reporting.results import Figure, Result, Row
from ringstep._cli.measure import short, spread

Measured = Sequence[tuple[Row, Result]]
# By row: its title in the README, and ringstep's figure.
_HEADLINES = {
    "nothing": ("64 do-nothing Python envs", "ringstep"),
    "cartpole16": ("16 Python CartPoles", "ringstep"),
    "cheetah": ("16 Python HalfCheetahs", "ringstep"),
    "pong": ("16 Python Atari Pongs", "ringstep"),
    "native": ("4,096 native CartPoles", "ringstep, float64"),
    "native-cheetah": ("16 native HalfCheetahs", "native"),
    "native-ant": ("16 native Ants", "native"),
    "hosted-pong": ("16 hosted Atari Pongs, preprocessed", "hosted"),
}
# What can step a row's envs in ringstep's place.
_PEERS = {
    "Sync": "`SyncVectorEnv`",
    "Async": "`AsyncVectorEnv`",
    "DummyVecEnv": "`DummyVecEnv`",
    "SubprocVecEnv": "`SubprocVecEnv`",
    "AtariVectorEnv": "`AtariVectorEnv`",
    **{name: name for name in ("PufferLib", "EnvPool", "Gymnasium's NumPy CartPole")},
}
_BLOCK = re.compile(r"(<!-- bench:([\w-]+) -->\n).*?(<!-- /bench -->)", re.DOTALL)


def _markdown(header: list[str], lines: Iterable[list[str]]) -> str:
    table = [header, ["---"] * len(header), *lines]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in table)


def _cell(figure: Figure) -> str:
    number = short(figure.median)
    if figure.unit != "steps/s":
        number = f"{float(f'{figure.median:.3g}'):,.12g} {figure.unit}"
    return f"{number} ±{spread(figure.samples):.0%}" if len(figure.samples) > 1 else number


def figure_table(measured: Measured) -> str:
    """A line for each row or case, and a column for each name; one row alone is stood on end."""
    lines: dict[str, dict[str, Figure]] = {}
    for row, result in measured:
        for figure in result.figures:
            lines.setdefault(figure.case or row.title, {})[figure.name] = figure
    if len(lines) == 1:
        [(title, figures)] = lines.items()
        cells = [[f"{f.name} ({f.note})" if f.note else f.name, _cell(f)] for f in figures.values()]
        return _markdown([title, "Median"], cells)
    names = list(dict.fromkeys(name for figures in lines.values() for name in figures))
    cells = [
        [title, *(_cell(figures[name]) if name in figures else "" for name in names)]
        for title, figures in lines.items()
    ]
    notes = [
        f"- {figure.name} on {title}: {figure.note}\n"
        for title, figures in lines.items()
        for figure in figures.values()
        if figure.note
    ]
    return _markdown(["", *names], cells) + ("\n" + "".join(notes) if notes else "")


def target_table(measured: Measured) -> str:
    lines = []
    for row, result in measured:
        for index, target in enumerate(row.targets):
            reached = target.reached(result.medians())
            lines.append(
                [
                    "" if index else row.title,
                    target.label,
                    f"{target.sense} {target.text(target.bound)}",
                    target.text(reached),
                    "met" if target.is_met(reached) else "**missed**",
                ]
            )
    return _markdown(["Work", "Measure", "Target", "Reached", ""], lines) if lines else ""


def _gain(ratio: float) -> str:
    return f"{float(f'{ratio:.2g}'):g}x"


def headlines(results: dict[str, Result]) -> dict[str, str]:
    """The README's block."""
    lines = []
    for name, (title, ours) in _HEADLINES.items():
        if name in results:
            rates = results[name].medians()
            fastest = max(_PEERS.keys() & rates.keys(), key=rates.__getitem__)
            gains = [
                _gain(rates[ours] / rates[each]) if each in rates else ""
                for each in (fastest, "Async")
            ]
            lines.append([title, short(rates[ours]), _PEERS[fastest], *gains])
    header = ["", "Env-steps a second", "The fastest rival", "Gain over that rival"]
    header.append("Gain over `AsyncVectorEnv`")
    text = _markdown(header, lines) if lines else ""
    if {"drop-in-cartpole", "drop-in-cheetah", "drop-in-pong"} <= results.keys():
        medians = (results[f"drop-in-{name}"].medians() for name in ("cartpole", "cheetah", "pong"))
        cartpole, cheetah, pong = (each["drop-in"] / each["Async"] for each in medians)
        text += (
            f"\nThe drop-in is {cartpole:.1f} times as fast as `AsyncVectorEnv` on 16 CartPoles, "
            f"{cheetah:.1f} times on HalfCheetahs and {pong:.1f} times on Pongs.\n"
        )
    return {"headlines": text}


def machines(measured: Measured) -> str:
    """Where rows were measured on different machines or versions, it says which."""
    names: dict[str, list[str]] = {}
    for row, result in measured:
        names.setdefault(result.machine, []).append(f"`{row.name}`")
    if len(names) == 1:
        return f"{next(iter(names))}\n"
    return "".join(f"- {', '.join(rows)}: {machine}\n" for machine, rows in names.items())


def blocks(rows: Sequence[Row], results: dict[str, Result]) -> dict[str, str]:
    """The text of every block, by its name; empty if nothing in it has been measured."""
    measured = [(row, results[row.name]) for row in rows if row.name in results]
    texts = {"machine": machines(measured), "targets": target_table(measured)}
    for table in dict.fromkeys(row.table for row in rows):
        shown = [(row, result) for row, result in measured if row.table == table]
        texts[table] = figure_table(shown) if shown else ""
    return texts


def fill(page: str, texts: dict[str, str]) -> str:
    """Replaces what stands between each pair of markers, and nothing else."""
    if differing := {match[2] for match in _BLOCK.finditer(page)} ^ texts.keys():
        raise ValueError(f"the page's markers and the rows disagree about {sorted(differing)}")
    unmeasured = "Not measured yet: run `./dev bench`.\n"
    return _BLOCK.sub(
        lambda match: f"{match[1]}\n{texts[match[2]] or unmeasured}\n{match[3]}", page
    )
