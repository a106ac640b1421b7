"""The rows that time every feature through every class: `./dev bench --only 'features*'`."""

from arena import Entry, enter
from contestants import features
from reporting.results import Effort, Figure, Row, Target
from rows.measuring import CARTPOLE, NATIVE_CARTPOLE, at_least

STEP = "step: Gymnasium"


def row(name: str, title: str, env: str, count: int, *targets: Target) -> Row:
    def measure(effort: Effort) -> list[Figure]:
        with enter(Entry(features.every_feature, {}), env, count) as sample:
            rounds = 1 if effort.quick or features.is_slow(env, count) else 3
            samples = [sample(effort.seconds / 3) for _ in range(rounds)]
        return [
            Figure(kind, "steps/s", [[each[key] for each in samples]], feature)
            for key in samples[0]
            for feature, kind in [key.split(": ")]
        ]

    reference = "step: PettingZoo" if env == "team" else STEP
    return Row(
        f"features-{name}-{count}", f"Features, on {count:,} {title}", measure, targets, reference
    )


ROWS = [
    row(
        "native",
        "native CartPoles",
        NATIVE_CARTPOLE,
        4096,
        at_least(60, "SameStep: Gymnasium", STEP, unit="%"),
        at_least(40, "send and recv, by halves: Gymnasium", STEP, unit="%"),
        at_least(
            100, "rollout, Python policy: Gymnasium", "the user's own loop: Gymnasium", unit="%"
        ),
        at_least(80, "SameStep: SB3", "its list of dicts alone: SB3", unit="%"),
        at_least(5, "snapshot: Gymnasium", STEP, unit="%"),
        at_least(5, "restore: Gymnasium", STEP, unit="%"),
    ),
    row("native", "native CartPoles", NATIVE_CARTPOLE, 16, at_least(4, "rollout: Gymnasium", STEP)),
    row("pendulum", "native Pendulums", "ringstep/Pendulum-v1", 4096),
    row("pendulum", "native Pendulums", "ringstep/Pendulum-v1", 16),
    row("python", "Python CartPoles", CARTPOLE, 4096),
    row("python", "Python CartPoles", CARTPOLE, 16),
    row("taxi", "Python Taxis, whose infos hold an array", "Taxi-v4", 16),
    row("team", "PettingZoo envs of three idle agents", "team", 4096),
    row("team", "PettingZoo envs of three idle agents", "team", 16),
]
