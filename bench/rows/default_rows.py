"""The benchmark's rows for the defaults: on a busy machine, on MuJoCo, on Atari, and at 1 kHz."""

import contestants
from arena import Entry
from contestants import branching, peers
from programs import runner
from reporting.results import Row, Target
from rows.measuring import CARTPOLE, CHEETAH, NATIVE_CARTPOLE, PONG, racing, vector

HOSTED = vector("hosted")
ENVPOOL = Entry(peers.best_envpool, {}, peer="envpool")


def busy(name: str, title: str, env: str, processes: int) -> Row:
    entries = {
        kind: Entry(contestants.beside_busy_processes, {"kind": kind, "processes": processes})
        for kind in ("ringstep", "Sync", "Async")
    }
    targets = [Target("rate against Sync", "ringstep", "Sync", "at least", 1)]
    if name == "busy":
        targets.append(Target("rate against Async", "ringstep", "Async", "at least", 3))
    others = ("one busy process", "two busy processes")[processes - 1]
    return Row(name, "busy", f"16 {title} beside {others}", racing(env, 16, entries), targets)


def worker_count(count: int) -> Row:
    counts = {"one worker": 1, "two workers": 2, "four workers": 4}
    entries = {"default": vector("ringstep")}
    entries |= {name: vector("ringstep", num_workers=each) for name, each in counts.items()}
    target = Target(
        "the default against the best count", "default", (*counts,), "at least", 85, "%"
    )
    title = f"{count:,} native CartPoles, by workers"
    return Row(
        f"workers-{count}", "workers", title, racing(NATIVE_CARTPOLE, count, entries), [target]
    )


def mujoco(name: str, title: str, env: str, over_python: float, over_envpool: float) -> Row:
    native = f"ringstep/{env}"
    entries = {
        "native": vector("ringstep", env=native),
        "Python env": vector("ringstep"),
        "Sync": vector("Sync"),
        "EnvPool": ENVPOOL,
        "native rollout": Entry(branching.rollouts, {"env": native}),
        "mujoco.rollout": Entry(peers.best_mujoco_rollout, {}),
    }
    targets = [
        Target(
            "against ringstep on the Python env", "native", "Python env", "at least", over_python
        ),
        Target("against EnvPool", "native", "EnvPool", "at least", over_envpool),
        Target(
            "a rollout against mujoco.rollout",
            "native rollout",
            "mujoco.rollout",
            "at least",
            90,
            "%",
        ),
    ]
    return Row(f"native-{name}", "mujoco", f"16 native {title}", racing(env, 16, entries), targets)


ROWS = [
    busy("busy-one", "CartPoles", CARTPOLE, 1),
    busy("busy", "CartPoles", CARTPOLE, 2),
    busy("busy-one-cheetah", "HalfCheetahs", CHEETAH, 1),
    busy("busy-cheetah", "HalfCheetahs", CHEETAH, 2),
    *map(worker_count, (16, 256, 4096)),
    mujoco("cheetah", "HalfCheetahs", CHEETAH, 1.7, 2),
    mujoco("ant", "Ants", "Ant-v5", 1.4, 1.5),
    Row(
        "hosted-pong",
        "hosted",
        "16 hosted Atari Pongs, preprocessed",
        racing(
            PONG,
            16,
            {
                "hosted": HOSTED,
                "AtariVectorEnv": Entry(peers.best_atari_vector_env, {}),
                "EnvPool": Entry(peers.best_envpool, {"env": "Pong-v5"}, peer="envpool"),
            },
        ),
        [
            Target("against AtariVectorEnv", "hosted", "AtariVectorEnv", "at least", 90, "%"),
            Target("against EnvPool", "hosted", "EnvPool", "at least", 1),
        ],
    ),
    Row(
        "hosted-cartpole",
        "hosted",
        "4,096 hosted NumPy CartPoles",
        racing(CARTPOLE, 4096, {"hosted": HOSTED, "Gymnasium's NumPy CartPole": vector("NumPy")}),
    ),
    Row(
        "paced",
        "paced",
        "A caller that steps at 1 kHz",
        runner.paced,
        [
            Target("sleep: the worker's share of a core", "sleep: load", None, "under", 10, "%"),
            Target("spin: p99 against a bare spin", "spin: p99", "bare spin: p99", "at most", 3),
        ],
    ),
]
