"""Random calls on a pool of envs from the zoo, against a model that keeps each env's history.

The model saves nothing: it gets an env into a state by doing again all that led there.
RINGSTEP_MODEL_SEEDS sets how many seeds are tried.
"""

import os
import pickle
import random

import numpy as np
import pytest

import faulty
import ringstep
from compare import assert_same
from state_zoo import KINDS, PLAIN
from zoo_env import Zoo

ENVS, OPERATIONS = 4, 90
SEEDS = int(os.environ.get("RINGSTEP_MODEL_SEEDS", 4))


class Model:
    """One env in NextStep mode."""

    def __init__(self, kinds):
        self.kinds, self.history = kinds, []
        self.lasting = []  # what a replacement gets
        self.ended = self.lost = False
        self.env = Zoo(kinds)

    def do(self, *event):
        self.history.append(event)
        name, value = event
        if name == "gain":
            self.env.gain = value
        elif name == "reset":
            self.latest = self.env.reset(seed=value)[0]
        elif name == "step":
            self.latest, *rest = self.env.step(value)
            return rest
        else:
            self.env.level_up(value)

    def become(self, history):
        self.env, self.history = Zoo(self.kinds), []
        for event in history:
            self.do(*event)

    def saved(self):
        self.lasting = list(self.history)
        return list(self.history), self.ended, self.lost

    def restore(self, saved):
        history, self.ended, self.lost = saved
        self.become(history)
        self.lasting = list(history)

    def lose(self):
        self.become(self.lasting)
        self.ended, self.lost = False, True

    def reset_as(self, observation):
        """Only the pool knows the seed that a replacement starts from."""
        self.do("reset", None if observation[1] == -1 else int(observation[1]))

    def check_rest(self, observation):
        """For an env that is not stepped."""
        if self.lost:
            self.reset_as(observation)
        assert_same(observation, self.latest)

    def check_step(self, action, observation, reward, terminated, truncated):
        """Returns whether it was a transition."""
        is_transition, expected = not (self.lost or self.ended), [0.0, False, self.lost]
        if self.lost:
            self.reset_as(observation)
        elif self.ended:
            self.do("reset", None)
        else:
            expected = self.do("step", action)[:3]
        assert_same(observation, self.latest)
        assert [reward, terminated, truncated] == expected
        self.ended, self.lost = terminated or truncated, False
        return is_transition


class Trial:
    def __init__(self, envs, kinds, draw):
        self.envs, self.draw = envs, draw
        self.models = [Model(kinds) for _ in range(ENVS)]
        self.snapshots = []
        for env, model in enumerate(self.models):
            model.do("reset", env)
        assert_same(envs.reset(seed=0)[0], np.array([each.latest for each in self.models]))
        self.snapshot()

    def some(self, count=None):
        return self.draw.sample(range(ENVS), count or self.draw.randint(1, ENVS))

    def actions(self, count=ENVS):
        return [self.draw.randrange(100) for _ in range(count)]

    def step(self):
        result = self.envs.step(actions := self.actions())
        for model, *row in zip(self.models, actions, *result[:4], strict=True):
            model.check_step(*row)

    def check_received(self, actions):
        batch = self.envs.recv(len(actions))
        assert sorted(batch.env_ids) == sorted(actions)
        for env, *row in zip(*batch[:5], strict=True):
            self.models[env].check_step(actions[env], *row)

    def send(self):
        actions = {env: self.draw.randrange(100) for env in self.some()}
        self.envs.send(list(actions.values()), list(actions))
        self.check_received(actions)

    def set_attr(self):
        self.envs.set_attr("gain", gains := self.actions())
        for model, gain in zip(self.models, gains, strict=True):
            model.do("gain", gain)
            model.lasting.append(("gain", gain))

    def call(self):
        self.envs.call("level_up", by := self.draw.randrange(9))
        for model in self.models:
            model.do("level_up", by)
            model.saved()
        assert self.envs.get_attr("level") == tuple(each.env.level for each in self.models)

    def snapshot(self):
        ids = self.some()
        saved = pickle.loads(pickle.dumps(self.envs.snapshot(ids)))
        self.snapshots.append((saved, [self.models[env].saved() for env in ids]))

    def restore(self):
        """Often while other envs are in flight."""
        saved, states = self.draw.choice(self.snapshots)
        ids = self.some(len(states))
        others = [env for env in self.some() if env not in ids]
        actions = dict(zip(others, self.actions(len(others)), strict=True))
        if actions:
            self.envs.send(list(actions.values()), others)
        observations, infos = self.envs.restore(saved, ids)
        if actions:
            self.check_received(actions)
        for env, state in zip(ids, states, strict=True):
            self.models[env].restore(state)
        for env, model in enumerate(self.models):
            if not (model.lost and env in ids):
                model.check_rest(observations[env])
        ended = infos.get("episode_ended", np.zeros(ENVS, bool))
        assert ended.tolist() == [each.ended for each in self.models]

    def rollout(self):
        saved, states = self.draw.choice(self.snapshots)
        start = saved if len(states) == 1 else None
        actions = [self.actions() for _ in range(self.draw.randrange(8))]
        result = self.envs.rollout(actions, start=start)
        for env, model in enumerate(self.models):
            if start is not None:
                model.restore(states[0])
            model.check_rest(result.observations[0, env])
            rows = result.observations[1:], result.rewards, result.terminated, result.truncated
            for step, row in enumerate(actions):
                assert (
                    model.check_step(row[env], *(each[step, env] for each in rows))
                    == result.valid[step, env]
                )

    def kill(self):
        worker = self.draw.randrange(2)
        faulty.kill(self.envs.worker_pids[worker])
        self.envs.get_attr("gain")  # The pool finds out, and so has the next worker's id.
        for model in self.models[2 * worker : 2 * worker + 2]:
            model.lose()


@pytest.mark.parametrize(
    "seed", [*range(SEEDS), *(pytest.param(-each, marks=pytest.mark.heavy) for each in (1, 2))]
)
def test_the_pool_does_what_the_model_does(seed):
    draw = random.Random(str(seed))
    kinds = draw.sample(sorted(PLAIN if seed >= 0 else KINDS), 5)
    weights = {
        "step": 6,
        "send": 3,
        "set_attr": 1,
        "call": 1,
        "snapshot": 3,
        "restore": 3,
        "rollout": 2,
        "kill": 0.8,
    }
    with ringstep.make_vec(Zoo, ENVS, kinds=kinds, num_workers=2, max_restarts=OPERATIONS) as envs:
        trial = Trial(envs, kinds, draw)
        for name in draw.choices(list(weights), list(weights.values()), k=OPERATIONS):
            getattr(trial, name)()
