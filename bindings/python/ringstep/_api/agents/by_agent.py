"""From the results of the adapters' vector env to those of ParallelVectorEnv, by agent."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from ringstep._worker import extras
from ringstep._worker.parallel_adapter import OBSERVED, PRESENT, STATUS, TERMINATED, TRUNCATED

ByAgent = dict[Any, Any]


class Seen(NamedTuple):
    """What the latest results have left. Arrays are by agent and then env, or by env."""

    present: NDArray[np.bool_]
    endings: NDArray[np.uint8]
    done: NDArray[np.bool_]
    extras: extras.ByEnv


class Results:
    """Each method edits the results that it is given, and gives a new Seen."""

    def __init__(self, agents: list[Any], mode: AutoresetMode) -> None:
        self._agents, self._mode = agents, mode

    def nothing_seen(self, envs: int) -> Seen:
        shape = len(self._agents), envs
        return Seen(np.zeros(shape, bool), np.zeros(shape, np.uint8), np.zeros(envs, bool), {})

    def by_agent(self, rows: NDArray[Any]) -> ByAgent:
        return dict(zip(self._agents, rows, strict=True))

    def _with_every_agent(self, infos: ByAgent) -> ByAgent:
        for agent in self._agents:
            infos.setdefault(agent, {})
        return infos

    def of_reset(
        self, seen: Seen, pending: tuple[Any, ...], picked: Any
    ) -> tuple[tuple[ByAgent, ByAgent], Seen]:
        """Or of a restore, which may leave an env at its episode's end. `picked` indexes envs."""
        observations, _, terminated, truncated, infos = pending
        status, ended = observations.pop(STATUS).T, terminated | truncated
        present = (status & PRESENT != 0) & ~ended
        # An env that was not picked has moved on too, if the call has dropped a step of it.
        moved = (present != seen.present).any(axis=0)
        moved[picked] = True
        endings, done = np.where(moved, status, seen.endings), np.where(moved, ended, seen.done)
        latest = seen.extras
        if extras.are_due(latest, infos):
            left_alone = np.ones(len(done), bool)
            left_alone[picked] = False
            latest = extras.deliver(latest, observations, infos, left_alone)
        return (observations, self._with_every_agent(infos)), Seen(present, endings, done, latest)

    def of_step(self, seen: Seen, pending: tuple[Any, ...]) -> tuple[tuple[ByAgent, ...], Seen]:
        observations, rewards, terminated, truncated, infos = pending
        status = observations.pop(STATUS).T.copy()
        present, done = status & PRESENT != 0, terminated | truncated
        for env in done.nonzero()[0]:
            if self._mode == AutoresetMode.SAME_STEP:
                final = infos["final_obs"][env]
                status[:, env] = final[STATUS]
                infos["final_obs"][env] = {
                    agent: final[agent]
                    for agent, flags in self.by_agent(final[STATUS]).items()
                    if flags & OBSERVED
                }
            else:
                present[:, env] = False
            if self._mode == AutoresetMode.DISABLED and seen.done[env]:
                status[:, env] = seen.endings[:, env]
            elif (status[:, env] & PRESENT).any():
                # Only an episode that was lost with its worker ends with agents in it.
                status[:, env] = seen.present[:, env] * TRUNCATED
        numbers = [
            self.by_agent(rewards.T.copy()),
            self.by_agent(status & TERMINATED != 0),
            self.by_agent(status & TRUNCATED != 0),
        ]
        latest = seen.extras
        if extras.are_due(latest, infos):
            for of_agents, others in zip(numbers, extras.others_in(infos, len(done)), strict=True):
                of_agents.update(others)
            parked = seen.done & done & (self._mode == AutoresetMode.DISABLED)
            latest = extras.deliver(latest, observations, infos, parked)
        if "final_info" in infos:
            self._with_every_agent(infos["final_info"])
        result = observations, *numbers, self._with_every_agent(infos)
        return result, Seen(present, status, done, latest)

    def of_rows(
        self, seen: Seen, env_ids: NDArray[np.int64], pending: tuple[Any, ...]
    ) -> tuple[tuple[ByAgent, ...], Seen]:
        """Of `recv`, whose rows are steps, resets or restores of these envs."""
        ids = env_ids.tolist()
        before = {row: seen.extras[env] for row, env in enumerate(ids) if env in seen.extras}
        # An env that was parked and has been restored must not repeat the flags that it had.
        parked = seen.done[ids] & ~pending[4].get("_episode_ended", np.False_)
        part = Seen(seen.present[:, ids], seen.endings[:, ids], parked, before)
        result, part = self.of_step(part, pending)
        present, endings, done = seen.present.copy(), seen.endings.copy(), seen.done.copy()
        present[:, ids], endings[:, ids], done[ids] = part.present, part.endings, part.done
        latest = extras.without(seen.extras, ids)
        latest |= {ids[row]: each for row, each in part.extras.items()}
        return result, Seen(present, endings, done, latest)
