"""The tables of docs/performance.md and of the README, each between two markers in its page."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from reporting import report
from reporting.cells import markdown, with_interval, with_unit
from reporting.results import Ratio, Results

_BLOCK = re.compile(r"(<!-- bench:([\w-]+) -->\n).*?(<!-- /bench -->)", re.DOTALL)
# The rivals, by their names in the rows.
NAMES = {
    "Sync": "`SyncVectorEnv`",
    "Async": "`AsyncVectorEnv`",
    "NumPy": "Gymnasium's NumPy CartPole",
    **{name: f"`{name}`" for name in ("DummyVecEnv", "SubprocVecEnv", "AtariVectorEnv")},
    "mujoco.batch": "`mujoco.batch`",
    **{name: name for name in ("PufferLib", "EnvPool", "gymnax", "SuperSuit")},
}


@dataclass(frozen=True)
class Cell:
    """`shows` is a unit for the ratio, "rival" for the name of its bottom, or "figure"."""

    ratio: Ratio
    shows: str

    def text(self, results: Results) -> str:
        if not self.ratio.is_in(results):
            return "not measured"
        if self.shows == "rival":
            return NAMES[self.ratio.bottom(results)]
        estimate = self.ratio.estimate(results)
        if self.shows == "figure":
            return with_unit(estimate.value, results[self.ratio.row][self.ratio.top].unit)
        return with_interval(estimate, self.shows)


Line = list[str | Cell]
Table = tuple[list[str], list[Line]]


def figure(row: str, key: str) -> Cell:
    return Cell(Ratio(row, key), "figure")


def gain(row: str, top: str, *bottoms: str) -> Cell:
    return Cell(Ratio(row, top, bottoms), "x")


def share(row: str, top: str, bottom: str) -> Cell:
    return Cell(Ratio(row, top, (bottom,)), "%")


def versus(title: str, row: str, top: str, *rivals: str) -> Line:
    """Our rate, the fastest of the rivals, and our gain over it."""
    ratio = Ratio(row, top, rivals)
    return [title, figure(row, top), Cell(ratio, "rival"), Cell(ratio, "x")]


VERSUS = ["Work", "Env-steps a second", "The fastest rival", "Gain over it"]
GYMNASIUM = "Sync", "Async"
WITH_PUFFERLIB = *GYMNASIUM, "PufferLib"
WITH_SB3 = *WITH_PUFFERLIB, "DummyVecEnv", "SubprocVecEnv"


def python_line(title: str, row: str, *rivals: str) -> Line:
    over_async = gain(row, "ringstep", "Async"), gain(row, "drop-in", "Async")
    return [*versus(title, row, "ringstep", *rivals), *over_async]


PYTHON_HEADER = [*VERSUS, "Over `AsyncVectorEnv`", "The drop-in, over `AsyncVectorEnv`"]
PYTHON = {
    row: python_line(title, row, *rivals)
    for row, title, rivals in (
        ("nothing", "64 do-nothing envs", WITH_PUFFERLIB),
        ("scalars", "the same, with four numbers in each info", WITH_PUFFERLIB),
        ("images", "the same, with 4x84x84 images", WITH_PUFFERLIB),
        ("cartpole16", "16 CartPoles", WITH_SB3),
        ("cartpole64", "64 CartPoles", WITH_PUFFERLIB),
        ("cheetah", "16 HalfCheetahs", WITH_SB3),
        ("pong", "16 Atari Pongs", GYMNASIUM),
    )
}
NATIVE = [
    versus("16 native CartPoles", "native16", "native", "NumPy", "EnvPool"),
    versus("4,096 native CartPoles", "native", "native", "NumPy", "EnvPool"),
    versus("16 native HalfCheetahs", "cheetah", "native", "mujoco.batch", "EnvPool"),
    versus("16 native Ants", "ant", "native", "mujoco.batch", "EnvPool"),
    versus("16 hosted Atari Pongs", "hosted-pong", "hosted", "AtariVectorEnv", "EnvPool"),
]
TRAINING = (
    [
        "SB3's PPO on",
        "Over `DummyVecEnv`",
        "Over `SubprocVecEnv`",
        "The native env, over `DummyVecEnv`",
    ],
    [
        [
            title,
            gain(row, "ringstep", "DummyVecEnv"),
            gain(row, "ringstep", "SubprocVecEnv"),
            gain(row, "native", "DummyVecEnv"),
        ]
        for row, title in (("ppo-cartpole", "16 CartPoles"), ("ppo", "16 HalfCheetahs"))
    ],
)


def feature_line(title: str, key: str) -> Line:
    rows = "features-native-4096", "features-native-16", "features-python-16"
    return [title, *(share(row, key, "step: Gymnasium") for row in rows)]


README: dict[str, Table] = {
    "python": (
        PYTHON_HEADER,
        [PYTHON[row] for row in ("nothing", "cartpole16", "cheetah", "pong")],
    ),
    "native": (VERSUS, NATIVE[1:]),
    "training": TRAINING,
}
PERFORMANCE: dict[str, Table] = {
    "python": (PYTHON_HEADER, list(PYTHON.values())),
    "native": (VERSUS, NATIVE),
    "training": TRAINING,
    "uneven": (
        ["Work", "`send` and `recv`, against `step`"],
        [
            [
                "16 envs that sleep 1 ms, and 20 ms on one step in 20",
                gain("stragglers", "first-ready", "ringstep, 16 workers"),
            ]
        ],
    ),
    "overlap": (
        ["Work", "Overlapped, against lock-step"],
        [
            [title, gain(f"overlap-{row}", "overlapped", "lock-step")]
            for row, title in (
                ("cheetah", "16 HalfCheetahs on two workers"),
                ("free-core", "the same on one worker, which leaves the policy a core"),
                ("uneven", "16 envs that sleep 1 ms, and 20 ms on one step in 20"),
            )
        ],
    ),
    "features": (
        ["Against `step`", "4,096 native CartPoles", "16 native CartPoles", "16 Python CartPoles"],
        [
            feature_line("`SameStep` mode", "SameStep: Gymnasium"),
            feature_line("`Disabled` mode, with resets by mask", "Disabled: Gymnasium"),
            feature_line("`send` and `recv`, by halves", "send and recv, by halves: Gymnasium"),
            feature_line("`rollout` of given actions", "rollout: Gymnasium"),
            feature_line("`rollout` with a Python policy", "rollout, Python policy: Gymnasium"),
            feature_line("`run_episodes`", "run_episodes: Gymnasium"),
            feature_line("`snapshot`", "snapshot: Gymnasium"),
            feature_line("`restore`", "restore: Gymnasium"),
            feature_line("`set_attr`", "set: Gymnasium"),
            feature_line("SB3's `step`", "SameStep: SB3"),
            feature_line("Tianshou's `step` and `reset`", "Disabled: Tianshou"),
            feature_line("a step in C", "step: C"),
        ],
    ),
    "latency": (
        ["A round trip", "p50", "p99"],
        [
            [title, figure("latency", f"{case}: p50"), figure("latency", f"{case}: p99")]
            for case, title in (
                ("bare spin", "a bare spin"),
                ("envs=1, workers=1, bytes=4", "a step of one env"),
                ("envs=16, workers=1, bytes=4", "of 16 envs on one worker"),
                ("envs=16, workers=2, bytes=4", "of 16 envs on two workers"),
                ("pipe", "one byte through a pipe, and back"),
            )
        ],
    ),
    "paced": (
        ["`wait`", "p50", "p99", "The worker's load"],
        [
            [
                f'`"{wait}"`',
                *(figure("paced", f"{wait}: {name}") for name in ("p50", "p99", "load")),
            ]
            for wait in ("spin", "adaptive", "sleep")
        ],
    ),
    "others": (
        VERSUS,
        [
            versus("16 PettingZoo `simple_spread` envs", "pettingzoo", "ringstep", "SuperSuit"),
            versus("16 envs with 64 KB in each info", "big-infos", "ringstep", *GYMNASIUM),
            versus("64 envs whose images you copy", "stored-images", "ringstep", *GYMNASIUM),
        ],
    ),
    "costs": (
        ["Measure", "Figure"],
        [
            [
                "the time to start 16 CartPoles through `make_vec_env`, against `SubprocVecEnv`",
                share("start-up", "ShmVecEnv: time", "SubprocVecEnv: time"),
            ],
            [
                "the workers' memory then, against `SubprocVecEnv`",
                share("start-up", "ShmVecEnv: memory", "SubprocVecEnv: memory"),
            ],
            [
                "the time to start the drop-in, against `AsyncVectorEnv`",
                gain("drop-in-start", "CartPole, drop-in: time", "CartPole, Async: time"),
            ],
            ["the memory of a Python CartPole", figure("scale", "10,000 Python envs: memory")],
            ["the memory of a native CartPole", figure("scale", "1,000,000 native envs: memory")],
            [
                "32 envs of 1 ms on two Ray nodes, against a local pool",
                share("ray", "1 ms a step: ringstep", "1 ms a step: local pool"),
            ],
            [
                "the time that Ray adds to a step",
                figure("ray", "time that Ray adds to a step: ringstep"),
            ],
        ],
    ),
    "losses": (
        VERSUS,
        [
            versus("one CartPole", "one-env", "ringstep", *GYMNASIUM),
            versus("one HalfCheetah", "one-cheetah", "ringstep", *GYMNASIUM),
            versus("16 CartPoles, 200 µs of policy a step", "policy", "ringstep", *GYMNASIUM),
            versus("16 CartPoles on 16 workers", "cartpole16", "ringstep, 16 workers", *WITH_SB3),
            versus("16 CartPoles beside one busy process", "busy-one", "ringstep", *GYMNASIUM),
            versus("16 CartPoles beside two", "busy", "ringstep", *GYMNASIUM),
            versus("16 HalfCheetahs beside one", "busy-one-cheetah", "ringstep", *GYMNASIUM),
            versus("16 envs that sleep", "stragglers", "ringstep", *GYMNASIUM),
            versus("64 Python CartPoles against C++ ones", "cartpole64", "ringstep", "EnvPool"),
            versus("16 native CartPoles and a network", "network16", "ringstep", "gymnax"),
            versus("4,096 native CartPoles and a network", "network", "ringstep", "gymnax"),
        ],
    ),
}


def ratios() -> Iterator[Ratio]:
    """Those that the pages publish."""
    for _, lines in (*README.values(), *PERFORMANCE.values()):
        yield from (cell.ratio for line in lines for cell in line if isinstance(cell, Cell))


def blocks(tables: dict[str, Table], results: Results) -> dict[str, str]:
    def text(cell: str | Cell) -> str:
        return cell if isinstance(cell, str) else cell.text(results)

    return {
        name: markdown(header, [list(map(text, line)) for line in lines])
        for name, (header, lines) in tables.items()
    }


def fill(page: str, texts: dict[str, str]) -> str:
    """Replaces what stands between each pair of markers, and nothing else."""
    if differing := {match[2] for match in _BLOCK.finditer(page)} ^ texts.keys():
        raise ValueError(f"the page's markers and its tables disagree about {sorted(differing)}")
    return _BLOCK.sub(lambda match: f"{match[1]}\n{texts[match[2]]}\n{match[3]}", page)


def readme(page: str, results: Results) -> str:
    return fill(page, blocks(README, results))


def performance(page: str, results: Results) -> str:
    return fill(page, blocks(PERFORMANCE, results) | {"machine": report.machines(results)})
