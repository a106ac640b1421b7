"""The rows in which a learner runs beside the envs."""

from typing import Any

from arena import Entry
from contestants import experiments
from reporting.results import Row, Target
from rows.measuring import CARTPOLE, CHEETAH, at_least, at_most, each_of, racing, together


def ppo(name: str, title: str, env: str, *targets: Target) -> Row:
    kinds = "ringstep", "drop-in", "native", "DummyVecEnv", "SubprocVecEnv"
    measure = racing(env, 16, each_of(experiments.ppo, *kinds), rounds=2)
    return Row(name, f"SB3's PPO on 16 {title}", measure, targets)


def overlap(name: str, title: str, env: str, learns: bool = False, **options: Any) -> Row:
    kinds = ["overlapped", "lock-step", *["Sync"] * learns]
    entries = each_of(experiments.single_file_ppo, *kinds, learns=learns, **options)
    measure = racing(env, 16, entries, rounds=1 if env == "continuous-straggler" else 2)
    return Row(f"overlap-{name}", f"The PPO in one file: {title}", measure)


ROWS = [
    ppo("ppo-cartpole", "CartPoles", CARTPOLE),
    ppo(
        "ppo",
        "HalfCheetahs",
        CHEETAH,
        at_least(1.2, "ringstep", "DummyVecEnv"),
        at_least(2, "ringstep", "SubprocVecEnv"),
        at_least(1.35, "native", "DummyVecEnv"),
    ),
    overlap("cheetah", "collecting from 16 HalfCheetahs", CHEETAH),
    overlap("learning", "the same, with the update", CHEETAH, learns=True),
    overlap("free-core", "collecting from 16 HalfCheetahs on one worker", CHEETAH, num_workers=1),
    overlap("uneven", "collecting from 16 envs that sleep", "continuous-straggler", num_workers=16),
    Row(
        "idle",
        "An idle pool of 16 CartPoles",
        together(
            racing(CARTPOLE, 16, {"load": Entry(experiments.idle_load, {})}, "% of a core"),
            racing(
                CARTPOLE,
                16,
                {
                    "a PyTorch update beside it": Entry(
                        experiments.update_time, {"kind": "ringstep"}
                    ),
                    "one alone": Entry(experiments.update_time, {"kind": "Sync"}),
                },
                "ms",
            ),
        ),
        [
            Target("percent of a core, from 50 ms after a step", "load", (), "at most", 1, ""),
            at_most(1.1, "a PyTorch update beside it", "one alone"),
        ],
    ),
]
