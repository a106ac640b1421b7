"""The benchmark's rows for snapshots and rollouts."""

import functools

from arena import Entry, race
from contestants import branching
from reporting.results import Row, Target
from rows.measuring import CARTPOLE, CHEETAH, NATIVE_CARTPOLE, once_a_process, racing, vector

ROLLOUT = Entry(branching.rollouts, {})
CALLS = {
    call: Entry(branching.call_time, {"call": call}) for call in ("step", "snapshot", "restore")
}


def rollout(name: str, title: str, env: str, count: int) -> Row:
    entries = {
        "rollout": ROLLOUT,
        "step": vector("ringstep"),
        "free-running": Entry(branching.free_running, {"keeps": False}),
        "free-running, storing": Entry(branching.free_running, {"keeps": True}),
    }
    target = Target(
        "rate against two free-running processes", "rollout", "free-running", "at least", 95, "%"
    )
    return Row(
        f"rollout-{name}", "rollout", f"A rollout of {title}", racing(env, count, entries), [target]
    )


def snapshot(name: str, title: str, env: str, count: int) -> Row:
    targets = [
        Target(f"{call}, in steps", call, "step", "at most", 20) for call in ("snapshot", "restore")
    ]
    measure = functools.partial(race, env, count, CALLS, unit="µs")
    return Row(f"snapshot-{name}", "snapshot", f"Saving {title}", measure, targets)


def scaling(
    name: str, title: str, cases: dict[str, tuple[Entry, str, int]], units: dict[str, str]
) -> Row:
    """The first case is the small one."""
    small, *larger = cases
    targets = [
        Target(
            f"{large}: {each}, in proportion",
            f"{large}: {each}",
            f"{small}: {each}",
            "at most",
            1.5,
        )
        for large in larger
        for each in units
    ]
    return Row(
        name,
        name.rpartition("-")[0],
        title,
        functools.partial(once_a_process, cases, units, 5),
        targets,
    )


def rollout_scaling(kind: str, env: str, count: int, steps: int) -> Row:
    cases = {
        f"{envs:,} {kind} envs, {length:,} steps": (
            Entry(branching.cost_per_row, {"steps": length}),
            env,
            envs,
        )
        for envs, length in ((count, steps), (10 * count, steps), (count, 10 * steps))
    }
    title = f"A rollout ten times {count:,} {kind} envs by {steps:,} steps"
    units = {"first call": "ns", "later calls": "ns", "memory": "B"}
    return scaling(f"scale-rollout-{kind.lower()}", title, cases, units)


def snapshot_scaling(kind: str, env: str, count: int) -> Row:
    cases = {
        f"{envs:,} {kind} envs": (Entry(branching.cost_per_state, {}), env, envs)
        for envs in (count, 10 * count)
    }
    units = {"snapshot": "ns", "restore": "ns", "memory": "B"}
    return scaling(
        f"scale-snapshot-{kind.lower()}", f"Saving ten times {count:,} {kind} envs", cases, units
    )


ROWS = [
    rollout("cartpole", "64 CartPoles", CARTPOLE, 64),
    rollout("cheetah", "16 HalfCheetahs", CHEETAH, 16),
    Row(
        "rollout-native",
        "rollout",
        "A rollout of 16 native CartPoles",
        racing(
            NATIVE_CARTPOLE,
            16,
            {
                "rollout": ROLLOUT,
                "rollout, one worker": Entry(branching.rollouts, {"num_workers": 1}),
                "step, one worker": vector("ringstep", num_workers=1),
            },
        ),
        [
            Target(f"{name}, against step on one", name, "step, one worker", "at least", 4)
            for name in ("rollout", "rollout, one worker")
        ],
    ),
    snapshot("cheetah", "16 HalfCheetahs", CHEETAH, 16),
    snapshot("native", "4,096 native CartPoles", NATIVE_CARTPOLE, 4096),
    rollout_scaling("Python", CARTPOLE, 64, 200),
    rollout_scaling("native", NATIVE_CARTPOLE, 4096, 100),
    snapshot_scaling("Python", CARTPOLE, 100),
    snapshot_scaling("native", NATIVE_CARTPOLE, 100_000),
]
