"""The rows that step envs, beside every peer that can step the same."""

from typing import Any

import contestants
from arena import Entry
from contestants import agents, branching
from peers import physics, pools, with_network
from programs import runner
from reporting.results import Row, Target
from rows.measuring import (
    CARTPOLE,
    CHEETAH,
    FLOOR,
    NATIVE_CARTPOLE,
    PONG,
    at_least,
    each_of,
    envpool,
    racing,
    together,
    vector,
)

KINDS = "ringstep", "drop-in", "Sync", "Async"
BASIC = each_of(contestants.vector_env, *KINDS)
SB3 = each_of(contestants.vec_env, "DummyVecEnv", "SubprocVecEnv")
BARE = {FLOOR: Entry(contestants.bare_lock_step, {})}
ROLLOUT = {
    "rollout": Entry(branching.rollouts, {}),
    "free-running": Entry(branching.free_running, {}),
}
NEAR_FLOOR = at_least(90, "ringstep", FLOOR, unit="%")
ROLLOUT_NEAR_FLOOR = at_least(95, "rollout", "free-running", unit="%")
WORKERS = {"one worker": 1, "two workers": 2, "four workers": 4}
BEST_WORKERS = at_least(85, "native", *WORKERS, unit="%")


def pufferlib(count: int) -> dict[str, Entry]:
    settings = [
        {"num_workers": workers, "batch_size": count // parts}
        for workers, parts in ((1, 1), (2, 1), (2, 2), (4, 2), (4, 4))
    ]
    return {"PufferLib": Entry(pools.pufferlib, {}, "pufferlib-core", settings)}


def beats(top: str = "ringstep", **bounds: float) -> list[Target]:
    return [at_least(bound, top, peer) for peer, bound in bounds.items()]


def native_mujoco(env: str) -> dict[str, Entry]:
    batches = [{"nthread": n, "persistent": keeps} for n in (1, 2) for keeps in (False, True)]
    chunks = [{"nthread": 2, "chunk_size": size} for size in (1, 8)]
    return envpool(16) | {
        "native": vector("ringstep", env=f"ringstep/{env}"),
        "mujoco.batch": Entry(physics.batch, {}, "mujoco", batches),
        "native rollout": Entry(branching.rollouts, {"env": f"ringstep/{env}"}),
        "mujoco.rollout": Entry(physics.rollout, {}, "mujoco", chunks),
    }


def mujoco_targets(over_python: float, over_envpool: float) -> list[Target]:
    return [
        *beats("native", ringstep=over_python, EnvPool=over_envpool),
        at_least(1, "native", "mujoco.batch"),
        at_least(90, "native rollout", "mujoco.rollout", unit="%"),
    ]


def native_cartpoles(count: int) -> dict[str, Entry]:
    entries = {"native": vector("ringstep", env=NATIVE_CARTPOLE)}
    for name, workers in WORKERS.items():
        entries[name] = vector("ringstep", env=NATIVE_CARTPOLE, num_workers=workers)
    return entries | {"NumPy": vector("NumPy")} | envpool(count)


def with_a_network(name: str, count: int) -> Row:
    libraries = [{"library": library} for library in ("numpy", "jax")]
    loops = [{"devices": devices, "unroll": unroll} for devices in (1, 2) for unroll in (1, 4)]
    entries = {
        "ringstep": Entry(with_network.ringstep, {}, "jax", libraries),
        "gymnax": Entry(with_network.gymnax, {}, "gymnax", loops),
    }
    title = f"{count:,} native CartPoles, with a 64x64 network as the policy"
    return Row(name, title, racing(CARTPOLE, count, entries, rounds=3))


def busy(name: str, title: str, env: str, processes: int) -> Row:
    entries = each_of(contestants.beside_busy_processes, *KINDS, processes=processes)
    others = ("one busy process", "two busy processes")[processes - 1]
    # A sample must hold many of the scheduler's time slices.
    measure = racing(env, 16, entries, rounds=3, seconds=0.3)
    return Row(name, f"16 {title} beside {others}", measure, beats(Sync=1, Async=3))


def row(name: str, title: str, env: str, count: int, entries: Any, *targets: Target) -> Row:
    return Row(name, title, racing(env, count, entries), targets)


ROWS = [
    row(
        "nothing",
        "64 do-nothing envs",
        *("nothing", 64, BASIC | pufferlib(64) | BARE),
        *beats(Async=150, Sync=4, PufferLib=8),
    ),
    row(
        "scalars",
        "64 do-nothing envs, four numbers in each info",
        *("scalars", 64, BASIC | pufferlib(64)),
        *beats(Sync=5),
    ),
    row(
        "images",
        "64 do-nothing envs, 4x84x84 byte images",
        *("images", 64, BASIC | pufferlib(64)),
        *beats(Sync=2.5),
    ),
    row(
        "cartpole16",
        "16 CartPoles",
        CARTPOLE,
        16,
        BASIC
        | SB3
        | pufferlib(16)
        | BARE
        | {"ringstep, 16 workers": vector("ringstep", num_workers=16)},
        *beats(Async=10, SubprocVecEnv=10, Sync=1.5),
        NEAR_FLOOR,
        *beats("drop-in", Async=4),
        *beats("ringstep, 16 workers", Async=3),
    ),
    row(
        "cartpole64",
        "64 CartPoles",
        *(CARTPOLE, 64, BASIC | pufferlib(64) | BARE | ROLLOUT | envpool(64)),
        NEAR_FLOOR,
        ROLLOUT_NEAR_FLOOR,
    ),
    row(
        "cheetah",
        "16 HalfCheetahs",
        *(CHEETAH, 16, BASIC | SB3 | pufferlib(16) | BARE | ROLLOUT | native_mujoco(CHEETAH)),
        *beats(Sync=1.75),
        NEAR_FLOOR,
        ROLLOUT_NEAR_FLOOR,
        *beats("drop-in", Async=2.5),
        *mujoco_targets(1.7, 2),
    ),
    Row(
        "ant",
        "16 Ants",
        racing("Ant-v5", 16, BASIC | native_mujoco("Ant-v5"), rounds=3, seconds=0.2),
        mujoco_targets(1.4, 1.5),
    ),
    row(
        "pong",
        "16 Atari Pongs",
        *(PONG, 16, BASIC | BARE),
        *beats(Sync=1.75),
        NEAR_FLOOR,
        *beats("drop-in", Async=1),
    ),
    row(
        "hosted-pong",
        "16 Atari Pongs, preprocessed",
        PONG,
        16,
        {
            "hosted": vector("hosted"),
            "AtariVectorEnv": Entry(
                pools.atari_vector_env, {}, "ale-py", [{"num_threads": n} for n in (0, 1, 2, 4)]
            ),
        }
        | envpool(16, env="Pong-v5"),
        at_least(90, "hosted", "AtariVectorEnv", unit="%"),
        *beats("hosted", EnvPool=1),
    ),
    row("native16", "16 native CartPoles", CARTPOLE, 16, native_cartpoles(16), BEST_WORKERS),
    row("native256", "256 native CartPoles", CARTPOLE, 256, native_cartpoles(256), BEST_WORKERS),
    Row(
        "native",
        "4,096 native CartPoles",
        together(
            racing(
                CARTPOLE,
                4096,
                native_cartpoles(4096)
                | {
                    "float32": vector("ringstep", env=NATIVE_CARTPOLE, precision="float32"),
                    "hosted NumPy": vector("hosted"),
                },
            ),
            runner.kernel_rates,
        ),
        [*beats("native", NumPy=4, EnvPool=10), *beats("float32", NumPy=10), BEST_WORKERS],
    ),
    with_a_network("network16", 16),
    with_a_network("network", 4096),
    row(
        "pettingzoo",
        "16 PettingZoo `simple_spread` envs",
        "simple_spread",
        16,
        {
            "ringstep": Entry(agents.parallel_vector_env, {}),
            "SuperSuit": Entry(agents.supersuit, {}),
            FLOOR: Entry(agents.bare_lock_step, {}),
        },
        NEAR_FLOOR,
    ),
    row(
        "policy",
        "16 CartPoles, 200 µs of policy between steps",
        *(CARTPOLE, 16, each_of(contestants.with_policy, *KINDS)),
        *beats(Sync=1.15),
    ),
    row(
        "drawers",
        "16 envs that draw from np.random in each 50 µs step",
        *("drawer", 16, BASIC),
        *beats(Sync=1.5),
    ),
    busy("busy-one", "CartPoles", CARTPOLE, 1),
    busy("busy", "CartPoles", CARTPOLE, 2),
    busy("busy-one-cheetah", "HalfCheetahs", CHEETAH, 1),
    busy("busy-cheetah", "HalfCheetahs", CHEETAH, 2),
    Row(
        "stragglers",
        "16 envs that sleep 1 ms a step, and 20 ms on one in 20",
        racing(
            "straggler",
            16,
            BASIC
            | {
                "ringstep, 16 workers": vector("ringstep", num_workers=16),
                "first-ready": Entry(contestants.first_ready, {"num_workers": 16}),
            },
            rounds=2,
            seconds=0.3,
        ),
        [at_least(3, "first-ready", "ringstep, 16 workers")],
    ),
    Row(
        "sleepers",
        "64 envs that sleep 20 ms, a process each",
        racing("sleeper", 64, each_of(contestants.vector_env, "drop-in", "Async"), rounds=3),
        beats("drop-in", Async=1),
    ),
    row("one-env", "One CartPole", CARTPOLE, 1, BASIC),
    row("one-cheetah", "One HalfCheetah", CHEETAH, 1, BASIC),
    row("big-infos", "16 envs with 64 KB in each info", "big-info", 16, BASIC),
    row(
        "stored-images",
        "64 envs with images that the caller copies",
        *("images", 64, each_of(contestants.with_storing, *KINDS)),
    ),
]
