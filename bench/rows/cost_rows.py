"""The rows for costs other than a rate of steps: starting, memory, scaling and latency."""

from arena import Entry
from contestants import branching, experiments
from programs import runner
from reporting.results import Row, Target
from rows.measuring import (
    CARTPOLE,
    CHEETAH,
    NATIVE_CARTPOLE,
    Cases,
    at_least,
    at_most,
    each_of,
    once_a_process,
    racing,
)

PROBE = "envs=1, workers=1, bytes=4"
KINDS = {"Python": CARTPOLE, "native": NATIVE_CARTPOLE}


def in_proportion(large: str, small: str, *names: str) -> list[Target]:
    return [
        Target(f"{large}: {name}, against {small}", *keys, "at most", 1.5)
        for name in names
        for keys in [(f"{large}: {name}", (f"{small}: {name}",))]
    ]


def by_size(entry: Entry, **sizes: tuple[int, ...]) -> Cases:
    return {
        f"{count:,} {kind} envs": (entry, KINDS[kind], count)
        for kind, counts in sizes.items()
        for count in counts
    }


def rollout_scaling(kind: str, count: int, steps: int) -> Row:
    cases = {
        f"{envs:,} envs, {length:,} steps": (
            Entry(branching.cost_per_row, {"steps": length}),
            KINDS[kind],
            envs,
        )
        for envs, length in ((count, steps), (10 * count, steps), (count, 10 * steps))
    }
    units = {"first call": "ns", "later calls": "ns", "memory": "B"}
    small, *larger = cases
    return Row(
        f"scale-rollout-{kind.lower()}",
        f"A rollout of {kind} CartPoles, for each env-step",
        once_a_process(cases, units),
        [target for large in larger for target in in_proportion(large, small, *units)],
    )


ROWS = [
    Row(
        "latency",
        "A round trip, and a step of native envs that do nothing",
        runner.latencies,
        [
            at_most(2, f"{PROBE}: p50", "bare spin: p50"),
            at_most(3, f"{PROBE}: p99", "bare spin: p99"),
            at_most(1.05, "the same through the C API: p50", f"{PROBE}: p50"),
        ],
    ),
    Row(
        "paced",
        "A caller that steps at 1 kHz",
        runner.paced,
        [
            Target("sleep: the worker's percent of a core", "sleep: load", (), "at most", 10, ""),
            at_most(3, "spin: p99", "bare spin: p99"),
        ],
    ),
    Row(
        "start-up",
        "Starting 16 CartPoles through `make_vec_env`",
        runner.start_up,
        [
            at_most(25, f"ShmVecEnv: {name}", f"SubprocVecEnv: {name}", "%")
            for name in ("time", "memory")
        ],
    ),
    Row(
        "drop-in-start",
        "Starting 16 envs by fork",
        once_a_process(
            {
                f"{name}, {kind}": (entry, env, 16)
                for name, env in (("CartPole", CARTPOLE), ("HalfCheetah", CHEETAH))
                for kind, entry in each_of(experiments.opening, "drop-in", "Async").items()
            },
            {"time": "s", "memory": "MB"},
        ),
        [
            at_most(1.5, f"{env}, drop-in: {name}", f"{env}, Async: {name}")
            for env in ("CartPole", "HalfCheetah")
            for name in ("time", "memory")
        ],
    ),
    Row(
        "table",
        "16 envs over one table of 500 MB",
        once_a_process(
            {
                kind: (Entry(experiments.over_table, {}), kind, 16)
                for kind in ("array", "data frame")
            },
            {"open": "s", "added": "copies"},
        ),
        [
            Target(f"{kind}: {label}", f"{kind}: {name}", (), "at most", bound, "")
            for kind in ("array", "data frame")
            for label, name, bound in (
                ("seconds to open", "open", 2),
                ("copies added", "added", 1.5),
            )
        ],
    ),
    Row(
        "scale",
        "Many CartPoles, for each env",
        once_a_process(
            by_size(
                Entry(experiments.cost_per_env, {}),
                Python=(1000, 10_000),
                native=(100_000, 1_000_000),
            ),
            {"open": "ns", "step": "ns", "memory": "B"},
        ),
        [
            *in_proportion("10,000 Python envs", "1,000 Python envs", "step", "memory"),
            *in_proportion(
                "1,000,000 native envs", "100,000 native envs", "open", "step", "memory"
            ),
        ],
    ),
    rollout_scaling("Python", 64, 200),
    rollout_scaling("native", 4096, 100),
    Row(
        "scale-snapshot",
        "Saving many CartPoles, for each env",
        once_a_process(
            by_size(
                Entry(branching.cost_per_state, {}), Python=(100, 1000), native=(100_000, 1_000_000)
            ),
            {"snapshot": "ns", "restore": "ns", "memory": "B"},
        ),
        [
            target
            for sizes in (
                ("1,000 Python envs", "100 Python envs"),
                ("1,000,000 native envs", "100,000 native envs"),
            )
            for target in in_proportion(*sizes, "snapshot", "restore", "memory")
        ],
    ),
    Row(
        "restore-one",
        "Restoring one native CartPole",
        racing(
            NATIVE_CARTPOLE,
            0,
            {
                f"{call}, one of {count:,}": Entry(
                    branching.restoring_one, {"call": call, "count": count}
                )
                for call in ("send_restore", "restore")
                for count in (32, 8192)
            },
            "µs",
        ),
        [at_most(2, "send_restore, one of 8,192", "send_restore, one of 32")],
    ),
    Row(
        "snapshot-cheetah",
        "Saving 16 HalfCheetahs",
        racing(
            CHEETAH,
            16,
            {
                name: Entry(branching.call_rate, {"call": name})
                for name in ("step", "snapshot", "restore")
            },
        ),
        [at_least(5, name, "step", unit="%") for name in ("snapshot", "restore")],
        reference="step",
    ),
    Row(
        "opaque-info",
        "Step 10 of a PyBaMM env whose info holds its solutions",
        runner.opaque_info,
        [at_most(1.1, "real info", "empty info")],
    ),
    Row(
        "ray",
        "32 envs on two Ray nodes",
        runner.ray,
        [
            at_least(80, "1 ms a step: ringstep", "1 ms a step: local pool", unit="%"),
            at_least(10, "do-nothing envs: ringstep", "do-nothing envs: actor per env"),
        ],
    ),
]
