"""Results under keys that are no agent's, which PettingZoo allows."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_equal

from parallel_envs import Quiz
from ringstep.pettingzoo import ParallelVectorEnv


class Televised(Quiz):
    """Its episodes take 8 steps."""

    def _more(self):
        return {"common": {"time": np.full(2, self._time, np.float32), "host": f"h{self._time}"}}

    def reset(self, seed=None, options=None):
        observations, _ = super().reset(seed)
        return observations | self._more(), {"common": {"viewers": 0}}

    def step(self, actions):
        observations, *numbers, _ = super().step(actions)
        return observations | self._more(), *numbers, {"common": {"viewers": self._time}}


def step(envs):
    return envs.step(dict.fromkeys(envs.possible_agents, np.zeros(envs.num_envs, int)))


def shown(*times):
    return {"time": [[time] * 2 for time in times], "host": [f"h{time}" for time in times]}


@pytest.mark.parametrize(
    ("mode", "ending"), [("NextStep", [8, 0]), ("SameStep", [0, 1]), ("Disabled", [8, 8])]
)
def test_they_are_batched_beside_the_agents(mode, ending):
    with ParallelVectorEnv([Televised] * 2, autoreset_mode=mode, num_workers=0) as envs:
        observations, infos = envs.reset(seed=0)
        assert_equal(observations["common"], shown(0, 0))
        assert observations["common"]["time"].dtype == np.float32
        assert infos.keys() == {"first", "second", "common", "_common"}
        for count, time in enumerate([*range(1, 8), *ending], 1):
            observations, *_, infos = step(envs)
            assert observations.keys() == {"first", "second", "common"}
            assert_equal(observations["common"], shown(time, time))
            if count < 8:
                assert infos["common"]["viewers"].tolist() == [time] * 2
            if count == 8 and mode == "SameStep":
                assert infos["final_obs"][1]["common"]["host"] == "h8"
                assert infos["final_info"].keys() == {"first", "second", "common", "_common"}


def test_an_env_that_a_reset_leaves_alone_repeats_them():
    with ParallelVectorEnv([Televised] * 2, num_workers=1) as envs:
        envs.reset(seed=0)
        step(envs)[0]["common"]["time"][:] = -1
        observations, _ = envs.reset(options={"reset_mask": np.array([True, False])})
        assert_equal(observations["common"], shown(0, 1))


def test_a_mask_says_which_envs_gave_one():
    with ParallelVectorEnv([Quiz, Televised], num_workers=0) as envs:
        envs.reset(seed=0)
        observations = step(envs)[0]
        assert_equal(observations["common"], {"time": [[0, 0], [1, 1]], "host": [None, "h1"]})
        assert observations["_common"].tolist() == [False, True]


def test_sb3_rows_get_the_infos_and_a_warning_of_the_observations():
    with ParallelVectorEnv([Televised] * 2, num_workers=0) as envs:
        rows = envs.as_sb3()
        with pytest.warns(UserWarning, match=r"observations\['common'\] is dropped"):
            rows.seed(0), rows.reset()
            infos = rows.step(np.zeros(4, int))[3]
        assert rows.reset_infos == [{"common": {"viewers": 0}}] * 4
        assert infos == [{"common": {"viewers": 1}, "TimeLimit.truncated": False}] * 4


def test_a_reward_or_flag_that_is_no_agents_warns():
    class Teamed(Quiz):
        def step(self, actions):
            observations, rewards, ended, *rest = super().step(actions)
            return observations, rewards | {"team": 1.0}, ended | {"__all__": False}, *rest

    with ParallelVectorEnv([Teamed], num_workers=0) as envs:
        envs.reset(seed=0)
        with pytest.warns(UserWarning) as warned:
            step(envs), step(envs)
    names = [str(each.message).split()[2] for each in warned]
    assert names == ["rewards['team']", "terminations['__all__']"]


@pytest.mark.parametrize("as_sb3", [False, True])
def test_a_warning_that_is_made_an_error_leaves_no_step_pending(as_sb3):
    class Teamed(Quiz):
        def step(self, actions):
            observations, rewards, *rest = super().step(actions)
            return observations, rewards | {"team": 1.0}, *rest

    with ParallelVectorEnv([Teamed], num_workers=0) as envs:
        envs.reset(seed=0)
        rows = envs.as_sb3() if as_sb3 else envs
        rows.reset()
        with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match="team"):
            rows.step(np.zeros(2, int)) if as_sb3 else step(envs)
        with warnings.catch_warnings(action="ignore"):
            rows.step(np.zeros(2, int)) if as_sb3 else step(envs)
        assert envs.stats()["steps"] == 2
