"""Swings a pendulum up with no model and no training, by trying futures from the live state.

At each control step a snapshot of the live env goes to every env of a planner pool, and each of
those tries one sequence of torques. The method is MPPI: the plan is the mean of the sequences,
weighted by their returns.
"""

import argparse

import numpy as np
from matplotlib.figure import Figure

import ringstep

NOISE = 1.0  # the spread of the candidates' torques around the plan, in N·m
TEMPERATURE = 0.5  # a candidate's weight falls by e for each such loss of return


def angles_of(observations):
    """In degrees from upright. An observation is (cos, sin, angular velocity)."""
    return np.degrees(np.arctan2(observations[..., 1], observations[..., 0]))


def improve(plan, planner, start, rng):
    """Returns a better plan, and the futures that were tried. A plan has the axes (steps, 1)."""
    space = planner.single_action_space
    noise = rng.normal(0, NOISE, (len(plan), planner.num_envs, 1))
    candidates = np.clip(plan[:, None] + noise, space.low, space.high).astype(space.dtype)
    futures = planner.rollout(candidates, start=start)

    # The snapshot holds the time limit's counter, so an episode may end inside the horizon.
    # The env is then reset, and the rewards of that next episode must not count.
    ended = futures.terminated | futures.truncated
    same_episode = np.cumsum(ended, axis=0) - ended == 0
    returns = np.sum(futures.rewards, axis=0, where=same_episode)
    weights = np.exp((returns - returns.max()) / TEMPERATURE)
    return np.average(candidates, axis=1, weights=weights).astype(space.dtype), futures


def swing_up(live, planner, horizon, steps, seed):
    """Returns the angles, torques and rewards, and the candidates' angles at a few steps."""
    rng = np.random.default_rng(seed)
    plan = np.zeros((horizon, 1))
    observations, _ = live.reset(seed=seed)
    angles, torques, rewards, tried = [angles_of(observations[0])], [], [], {}
    for step in range(steps):
        plan, futures = improve(plan, planner, live.snapshot(), rng)
        if step % 25 == 0:
            tried[step] = angles_of(futures.observations[:, :30])

        observations, reward, terminated, truncated, _ = live.step(plan[:1])
        angles.append(angles_of(observations[0]))
        torques.append(plan[0, 0])
        rewards.append(reward[0])
        if terminated[0] or truncated[0]:
            break
        plan = np.concatenate([plan[1:], [[0]]])  # The rest of the plan is the next first guess.
    return angles, torques, rewards, tried


def plot(angles, torques, tried, path):
    figure = Figure(figsize=(9, 6), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=[2, 1])
    angles = np.unwrap(angles, period=360)
    angles -= 360 * np.round(angles[-1] / 360)
    for step, futures in tried.items():
        futures = np.unwrap(futures, period=360, axis=0) - futures[0] + angles[step]
        futures = futures[: len(angles) - step]
        faint = above.plot(step + np.arange(len(futures)), futures, "C1", alpha=0.3, linewidth=0.7)
    (line,) = above.plot(angles, "C0", linewidth=2)
    above.legend([line, faint[0]], ["live env", "some of the planner's futures"])
    above.set(title="Pendulum swing-up by MPPI", ylabel="angle from upright (degrees)")
    above.grid()
    below.stairs(torques, baseline=None)
    below.set(xlabel="step (0.05 s each)", ylabel="torque (N·m)")
    figure.savefig(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="ringstep/Pendulum-v1", help="or Pendulum-v1, in Python")
    parser.add_argument("--candidates", type=int, default=64, help="envs in the planner pool")
    parser.add_argument("--horizon", type=int, default=20, help="steps that it looks ahead")
    parser.add_argument("--steps", type=int, default=200, help="an episode has at most 200")
    parser.add_argument("--seed", type=int, default=93, help="the default starts hanging down")
    parser.add_argument("--plot", default="pendulum.png", help="the file to write")
    args = parser.parse_args()

    with (
        ringstep.make_vec(args.env, 1) as live,
        ringstep.make_vec(args.env, args.candidates) as planner,
    ):
        angles, torques, rewards, tried = swing_up(
            live, planner, args.horizon, args.steps, args.seed
        )
    plot(angles, torques, tried, args.plot)
    print(f"return: {sum(rewards):.1f} in {len(rewards)} steps")
    print(f"first angle: {angles[0]:.1f} degrees from upright")
    print(f"final angle: {angles[-1]:.1f} degrees from upright")
    print(f"plot: {args.plot}")
