"""Every row of the benchmark: its work, its contestants and its targets."""

import functools
from collections.abc import Callable
from typing import Any

import contestants
from arena import Entry, race
from contestants import experiments, peers
from programs import runner
from reporting.results import Effort, Figure, Row, Target
from rows import branching_rows, default_rows, overlap_rows
from rows.measuring import CARTPOLE, CHEETAH, NATIVE_CARTPOLE, PONG, once_a_process, racing, vector

PROBE = "envs=1, workers=1, bytes=4"


def each_of(function: Callable[..., Any], *kinds: str, **keywords: Any) -> dict[str, Entry]:
    return {kind: Entry(function, {"kind": kind, **keywords}) for kind in kinds}


BASIC = each_of(contestants.vector_env, "ringstep", "Sync", "Async")
DROP_IN = each_of(contestants.vector_env, "drop-in", "Async")
SB3 = each_of(contestants.vec_env, "DummyVecEnv", "SubprocVecEnv")
PUFFERLIB = {"PufferLib": Entry(peers.best_pufferlib, {}, peer="pufferlib")}
ENVPOOL = {"EnvPool": Entry(peers.best_envpool, {}, peer="envpool")}
IDEAL = {
    "ideal": Entry(contestants.ideal, {}),
    "ideal, in step": Entry(contestants.ideal, {"in_step": True}),
}
NUMPY = {"Gymnasium's NumPy CartPole": vector("NumPy")}
TRAINERS = ("ringstep", "ringstep, native", "DummyVecEnv", "SubprocVecEnv")


def beats(**bounds: float) -> list[Target]:
    return [
        Target(f"rate against {peer}", "ringstep", peer, "at least", bound, unit)
        for peer, bound in bounds.items()
        for unit in ["%" if peer == "ideal" else "x"]
    ]


def native_cartpoles(effort: Effort) -> list[Figure]:
    ours = {
        f"ringstep, {precision}": vector("ringstep", env=NATIVE_CARTPOLE, precision=precision)
        for precision in ("float64", "float32")
    }
    return race(CARTPOLE, 4096, ours | NUMPY | ENVPOOL, effort) + runner.kernel_rates(effort)


def idle(effort: Effort) -> list[Figure]:
    load = {"idle workers": Entry(experiments.idle_load, {})}
    updates = {
        "PyTorch update beside the pool": Entry(experiments.update_time, {"kind": "ringstep"}),
        "PyTorch update alone": Entry(experiments.update_time, {"kind": "Sync"}),
    }
    return race(CARTPOLE, 16, load, effort, "% of a core") + race(
        CARTPOLE, 16, updates, effort, "ms"
    )


def scaling(env: str, kind: str, sizes: list[int], effort: Effort) -> list[Figure]:
    entry = Entry(experiments.cost_per_env, {})
    cases = {f"{size:,} {kind} envs": (entry, env, size) for size in sizes}
    return once_a_process(cases, {"open": "ns", "step": "ns", "memory": "B"}, 3, effort)


def opening_drop_ins(effort: Effort) -> list[Figure]:
    cases = {
        f"{name}, {kind}": (entry, env, 16)
        for name, env in (("CartPole", CARTPOLE), ("HalfCheetah", CHEETAH))
        for kind, entry in each_of(experiments.opening, *DROP_IN).items()
    }
    return once_a_process(cases, {"time": "s", "memory": "MB"}, 9, effort)


def over_tables(effort: Effort) -> list[Figure]:
    cases = {
        kind: (Entry(experiments.over_table, {}), kind, 16) for kind in ("array", "data frame")
    }
    return once_a_process(cases, {"open": "s", "added": "copies"}, 5, effort)


def drop_in(name: str, title: str, env: str, count: int, bound: float) -> Row:
    target = Target("the drop-in's rate against Async", "drop-in", "Async", "at least", bound)
    return Row(f"drop-in-{name}", "drop-in", title, racing(env, count, DROP_IN), [target])


def per_env(name: str, large: str, small: str, sense: Any) -> Target:
    label = {"open": "time to open", "step": "time to step", "memory": "memory"}[name]
    return Target(f"{label}, per env", f"{large}: {name}", f"{small}: {name}", sense, 1.5)


ROWS = [
    Row(
        "probe",
        "probe",
        "One native probe env on one worker",
        lambda effort: runner.latencies("step_bench", effort, "spin|envs:1/.*bytes:4/"),
        [
            Target(f"{p} against a bare spin", f"{PROBE}: {p}", f"bare spin: {p}", "at most", bound)
            for p, bound in (("p50", 2), ("p99", 3))
        ],
    ),
    Row(
        "nothing",
        "python",
        "64 do-nothing envs",
        racing("nothing", 64, BASIC | PUFFERLIB | IDEAL),
        beats(Async=150, Sync=4, PufferLib=8),
    ),
    Row(
        "scalars",
        "python",
        "64 do-nothing envs, four scalars in each info",
        racing("scalars", 64, BASIC | PUFFERLIB),
        beats(Sync=5),
    ),
    Row(
        "images",
        "python",
        "64 do-nothing envs, 4x84x84 byte images",
        racing("images", 64, BASIC | PUFFERLIB),
        beats(Sync=2.5),
    ),
    Row(
        "cartpole16",
        "python",
        "16 CartPoles",
        racing(CARTPOLE, 16, BASIC | SB3 | PUFFERLIB | IDEAL),
        beats(Async=10, SubprocVecEnv=10, Sync=1.5),
    ),
    Row(
        "cartpole64",
        "python",
        "64 CartPoles",
        racing(CARTPOLE, 64, BASIC | PUFFERLIB | IDEAL),
        beats(ideal=85, Sync=2, PufferLib=2),
    ),
    Row(
        "cheetah",
        "python",
        "16 HalfCheetahs",
        racing(CHEETAH, 16, BASIC | SB3 | PUFFERLIB | IDEAL),
        beats(ideal=90, Sync=1.75),
    ),
    Row(
        "pong",
        "python",
        "16 Atari Pongs",
        racing(PONG, 16, BASIC | IDEAL),
        beats(ideal=90, Sync=1.75),
    ),
    Row(
        "policy",
        "python",
        "16 CartPoles, 200 µs of policy between steps",
        racing(CARTPOLE, 16, each_of(contestants.with_policy, *BASIC)),
        beats(Sync=1.15),
    ),
    Row(
        "drawers",
        "python",
        "16 envs that draw from np.random in each 50 µs step",
        racing("drawer", 16, BASIC),
        beats(Sync=1.5),
    ),
    Row(
        "crowded",
        "python",
        "16 CartPoles on 16 workers",
        racing(CARTPOLE, 16, BASIC | {"ringstep": vector("ringstep", num_workers=16)}),
        beats(Async=3),
    ),
    *default_rows.ROWS,
    drop_in("cartpole", "16 CartPoles, a process each", CARTPOLE, 16, 4),
    drop_in("cheetah", "16 HalfCheetahs, a process each", CHEETAH, 16, 2.5),
    drop_in("pong", "16 Atari Pongs, a process each", PONG, 16, 1),
    drop_in("sleepers", "64 envs that sleep 20 ms, a process each", "sleeper", 64, 1),
    Row(
        "drop-in-start",
        "drop-in-start",
        "Starting 16 envs by fork",
        opening_drop_ins,
        [
            Target(f"{env}: the drop-in's {name} against Async", *keys, "at most", 1.5)
            for env in ("CartPole", "HalfCheetah")
            for name in ("time", "memory")
            for keys in [(f"{env}, drop-in: {name}", f"{env}, Async: {name}")]
        ],
    ),
    Row(
        "table",
        "table",
        "16 envs over one table of 500 MB",
        over_tables,
        [
            Target(f"{kind}: {label}", f"{kind}: {name}", None, "at most", *bound)
            for kind in ("array", "data frame")
            for label, name, *bound in (
                ("time to open", "open", 2, " s"),
                ("memory added, against the table's", "added", 1.5, "x"),
            )
        ],
    ),
    Row(
        "first-ready",
        "first-ready",
        "16 envs on 16 workers, sleeping 1 ms a step and 20 ms on one in 20",
        racing(
            "straggler",
            16,
            {
                "first-ready": Entry(contestants.first_ready, {"num_workers": 16}),
                "lock-step": vector("ringstep", num_workers=16),
                "Async": vector("Async"),
            },
        ),
        [Target("first-ready against lock-step", "first-ready", "lock-step", "at least", 3)],
    ),
    Row(
        "ppo",
        "training",
        "SB3's PPO on 16 HalfCheetahs",
        racing(CHEETAH, 16, each_of(experiments.ppo, *TRAINERS)),
        [
            *beats(DummyVecEnv=1.2, SubprocVecEnv=2),
            Target(
                "the native env against DummyVecEnv",
                "ringstep, native",
                "DummyVecEnv",
                "at least",
                1.35,
            ),
        ],
    ),
    *overlap_rows.ROWS,
    Row(
        "idle",
        "idle",
        "An idle pool of 16 CartPoles",
        idle,
        [
            Target("share of a core after 50 ms", "idle workers", None, "under", 1, "%"),
            Target(
                "PyTorch update against its time alone",
                "PyTorch update beside the pool",
                "PyTorch update alone",
                "at most",
                1.1,
            ),
        ],
    ),
    Row(
        "scale-python",
        "scale",
        "10,000 against 1,000 Python CartPoles",
        functools.partial(scaling, CARTPOLE, "Python", [1000, 10_000]),
        [
            per_env(name, "10,000 Python envs", "1,000 Python envs", "within")
            for name in ("step", "memory")
        ],
    ),
    Row(
        "scale-native",
        "scale",
        "1,000,000 against 100,000 native CartPoles",
        functools.partial(scaling, NATIVE_CARTPOLE, "native", [10_000, 100_000, 1_000_000]),
        [
            per_env(name, "1,000,000 native envs", "100,000 native envs", "at most")
            for name in ("open", "step", "memory")
        ],
    ),
    Row(
        "native",
        "native",
        "4,096 native CartPoles",
        native_cartpoles,
        [
            Target(f"{precision} against {peer}", f"ringstep, {precision}", peer, "at least", bound)
            for precision, peer, bound in (
                ("float64", *NUMPY, 4),
                ("float32", *NUMPY, 10),
                ("float64", "EnvPool", 10),
            )
        ],
    ),
    *branching_rows.ROWS,
    Row("barrier", "barrier", "A round trip", functools.partial(runner.latencies, "barrier_bench")),
    Row(
        "step",
        "step",
        "A step of probe envs",
        lambda effort: runner.latencies("step_bench", effort, "^step"),
    ),
    Row(
        "c-api",
        "c-api",
        "A step through the C API",
        functools.partial(runner.latencies, "c_api_bench"),
        [Target("p50 against the C++ API", "C API: p50", "C++ API: p50", "at most", 1.05)],
    ),
    Row(
        "start-up",
        "start-up",
        "Starting 16 CartPoles through `make_vec_env`",
        runner.start_up,
        [
            Target(f"{name} against SubprocVecEnv", *keys, "at most", 25, "%")
            for name in ("time", "memory")
            for keys in [(f"ShmVecEnv: {name}", f"SubprocVecEnv: {name}")]
        ],
    ),
    Row(
        "opaque-info",
        "opaque-info",
        "Step 10 of a PyBaMM env whose info holds its solutions",
        runner.opaque_info,
        [Target("time against an empty info", "real info", "empty info", "at most", 1.1)],
    ),
    Row(
        "pettingzoo",
        "pettingzoo",
        "16 PettingZoo `simple_spread` envs",
        runner.pettingzoo,
        beats(ideal=85),
    ),
    Row(
        "ray",
        "ray",
        "32 envs on two Ray nodes",
        runner.ray,
        [
            Target(
                f"{case}, against {peer}",
                f"{case}: ringstep",
                f"{case}: {peer}",
                "at least",
                *bound,
            )
            for case, peer, *bound in (
                ("1 ms a step", "local pool", 80, "%"),
                ("do-nothing envs", "actor per env", 10, "x"),
            )
        ],
    ),
    Row("one-env", "losses", "One CartPole", racing(CARTPOLE, 1, BASIC)),
    Row("two-envs", "losses", "Two CartPoles", racing(CARTPOLE, 2, BASIC)),
    Row(
        "one-env-policy",
        "losses",
        "One CartPole, 200 µs of policy between steps",
        racing(CARTPOLE, 1, each_of(contestants.with_policy, *BASIC)),
    ),
    Row("one-cheetah", "losses", "One HalfCheetah", racing(CHEETAH, 1, BASIC)),
    Row("big-infos", "losses", "16 envs with 64 KB in each info", racing("big-info", 16, BASIC)),
    Row(
        "stored-images",
        "losses",
        "64 envs with images that the caller copies",
        racing("images", 64, each_of(contestants.with_storing, *BASIC)),
    ),
    Row(
        "sleepers",
        "losses",
        "16 sleeping envs on the default workers",
        racing("straggler", 16, BASIC),
    ),
    Row(
        "cpp-envs",
        "losses",
        "64 Python CartPoles against EnvPool's C++ ones",
        racing(CARTPOLE, 64, {"ringstep": BASIC["ringstep"]} | ENVPOOL),
    ),
]
