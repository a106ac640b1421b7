"""Small envs, and what public calls on them return and raise."""

import contextlib
import os
import random
import time
import warnings
from pathlib import Path

import gymnasium as gym
import pettingzoo

import ringstep

OK, RAISE, EXIT, HANG, BAD_OBSERVATION, BAD_REWARD = range(6)


class Obedient(gym.Env):
    """Does what its action says. An episode has one step."""

    observation_space = gym.spaces.Discrete(2)
    action_space = gym.spaces.Discrete(6)

    def __init__(self, **keywords):
        self.keywords = keywords

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {"draw": random.random(), **({"object": Path("here")} if options else {})}

    def step(self, action):
        if action == RAISE:
            raise KeyError("as told")
        if action == EXIT:
            os._exit(3)
        if action == HANG:
            time.sleep(60)
        reward = object() if action == BAD_REWARD else 1.0
        return [0, 0] if action == BAD_OBSERVATION else 1, reward, True, False, {}


class Logging(gym.Env):
    """Adds a character to the file `log` in each step."""

    observation_space = action_space = gym.spaces.Discrete(1)

    def __init__(self, log):
        self._log = log

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        with open(self._log, "a") as file:
            file.write(".")
        return 0, 0.0, False, False, {}


class Solo(pettingzoo.ParallelEnv):
    """Obedient as a parallel env."""

    possible_agents = ("solo",)

    def __init__(self):
        self.metadata, self.agents, self._env = {}, [], Obedient()

    def observation_space(self, agent):
        return self._env.observation_space

    def action_space(self, agent):
        return self._env.action_space

    def reset(self, seed=None, options=None):
        self.agents = ["solo"]
        return tuple({"solo": each} for each in self._env.reset(seed=seed, options=options))

    def step(self, actions):
        self.agents = []
        return tuple({"solo": each} for each in self._env.step(actions["solo"]))


@contextlib.contextmanager
def returned_objects():
    from ringstep.pettingzoo import ParallelVectorEnv
    from ringstep.sb3 import ShmVecEnv, SubprocVecEnv, as_sb3
    from ringstep.tianshou import TianshouVectorEnv, as_tianshou

    with (
        ringstep.ShmVectorEnv([Obedient], num_workers=1) as envs,
        ringstep.make_vec("ringstep/CartPole-v1") as native,
        ShmVecEnv([Obedient], num_workers=0) as venv,
        ParallelVectorEnv([Solo], num_workers=0) as parallel,
        ringstep.AsyncVectorEnv([Obedient], context="fork") as drop_in,
        SubprocVecEnv([Obedient], "fork") as sb3_drop_in,
        TianshouVectorEnv([Obedient], num_workers=0) as tianshou,
        gym.make("ringstep/CartPole-v1") as single,
    ):
        native.reset(seed=0)
        parallel.send_reset()
        with warnings.catch_warnings(action="ignore"):
            [remote] = envs.reset(options={"object": True})[1]["object"]
        envs.send([OK])
        yield {
            "ShmVectorEnv()": envs,
            "ShmVectorEnv().recv()": envs.recv(),
            "ShmVectorEnv().stats()": envs.stats(),
            "ShmVectorEnv().as_single()": envs.as_single(0),
            "ShmVectorEnv().envs": envs.envs,
            "ShmVectorEnv().envs[0]": envs.envs[0],
            "an object in an info": remote,
            "run_episodes()[0]": ringstep.run_episodes(envs, lambda _: [OK], 1)[0],
            "make_vec(native)": native,
            "ShmVecEnv()": venv,
            "ShmVecEnv().as_gymnasium()": venv.as_gymnasium(),
            "as_sb3()": as_sb3(envs),
            "ParallelVectorEnv()": parallel,
            "ParallelVectorEnv().as_sb3()": parallel.as_sb3(),
            "ParallelVectorEnv().recv()": parallel.recv(),
            "snapshot()": native.snapshot(),
            "rollout()": native.rollout([[0]]),
            "AsyncVectorEnv()": drop_in,
            "SubprocVecEnv()": sb3_drop_in,
            "TianshouVectorEnv()": tianshou,
            "as_tianshou()": as_tianshou(native),
            "gym.make(native).unwrapped": single.unwrapped,
        }


def raised_by(function, *args, **kwargs):
    try:
        function(*args, **kwargs)
    except Exception as error:
        return error
    raise AssertionError(f"{function} raised nothing for {args} and {kwargs}")


def raised_errors():
    make_vec = ringstep.make_vec
    wider = gym.spaces.Box(0, 1, (2,))
    errors = {
        "a bad value": raised_by(make_vec, Obedient, 0),
        "a bad type": raised_by(make_vec, Obedient, "2"),
        "an unknown pool option": raised_by(ringstep.ShmVectorEnv, [Obedient], colour="red"),
        "another space": raised_by(
            make_vec, Obedient, observation_mode=(wider, wider), num_workers=0
        ),
        "a missing program": raised_by(make_vec, ["/no/such/program"]),
        "a native env's bad keyword": raised_by(make_vec, "ringstep/CartPole-v1", colour="red"),
    }
    with make_vec("ringstep/CartPole-v1") as envs:
        errors["a step before a reset"] = raised_by(envs.step, [0])
        errors["a wait for nothing"] = raised_by(envs.step_wait)
        errors["a bad env id"] = raised_by(envs.as_single, 1)
        errors["a native env's unknown parameter"] = raised_by(envs.get_attr, "colour")
        envs.reset_async()
        errors["a call while one is pending"] = raised_by(envs.get_attr, "gravity")
        envs.reset_wait()
        saved = envs.snapshot()
        errors["a rollout's bad actions"] = raised_by(envs.rollout, [[0, 0]])
    errors["a closed pool"] = raised_by(envs.reset)
    with make_vec(Obedient, num_workers=0) as envs:
        errors["a snapshot of other envs"] = raised_by(envs.restore, saved)
        envs.reset()
        envs.apply(lambda env: setattr(env, "running", (each for each in "ab")))
        errors["an env that cannot be saved"] = raised_by(envs.snapshot)
    errors["a file that is no snapshot"] = raised_by(ringstep.Snapshot.load, __file__)
    with make_vec(Obedient, num_workers=1) as envs:
        for mistake, action in [
            ("an env's exception", RAISE),
            ("a bad observation", BAD_OBSERVATION),
            ("a bad reward", BAD_REWARD),
            ("a worker's exit", EXIT),
        ]:
            envs.reset()
            errors[mistake] = raised_by(envs.step, [action])
    errors["an env's exception, as its cause"] = errors.pop("an env's exception").__cause__
    with make_vec(Obedient, num_workers=1) as envs, warnings.catch_warnings(action="ignore"):
        envs.reset()
        envs.step_async([HANG])
        errors["a timeout"] = raised_by(envs.step_wait, 0)
        envs.close(terminate=True)
    return errors
