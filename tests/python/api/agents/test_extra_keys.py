"""Results under keys that are no agent's, which PettingZoo allows."""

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


def test_sb3_rows_get_them_in_their_infos():
    with ParallelVectorEnv([Televised] * 2, num_workers=0) as envs:
        rows = envs.as_sb3()
        rows.seed(0), rows.reset()
        infos = rows.step(np.zeros(4, int))[3]
        alone = Televised()
        for given, (observations, *_, told) in (
            (rows.reset_infos, alone.reset(seed=0)),
            (infos, alone.step({"first": 0, "second": 0})),
        ):
            assert [info["common"] for info in given] == [told["common"]] * 4
            extras = given[1]["ringstep.extras"]
            assert_equal(extras, {"observations": {"common": observations["common"]}})


class Teamed(Quiz):
    """The team has a reward at every second step."""

    def step(self, actions):
        observations, rewards, ended, truncated, _ = super().step(actions)
        rewards |= {} if self._time % 2 else {"team": float(self._time)}
        infos = {"first": {"rank": 1}, "rank": 2}
        return observations, rewards, ended | {"__all__": not self.agents}, truncated, infos


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_reward_or_flag_that_is_no_agents_is_delivered(mode):
    team = [[time * (time % 2 == 0), 0] for time in range(1, 9)]
    over = [[time == 8, False] for time in range(1, 9)]
    with ParallelVectorEnv([Teamed, Quiz], num_workers=1, autoreset_mode=mode) as envs:
        envs.reset(seed=0)
        steps = [step(envs) for _ in range(8)]
        assert_equal([each[1].get("team", [0, 0]) for each in steps], team)
        assert_equal([each[2]["__all__"] for each in steps], over)
        envs.reset(seed=0)
        rollout = envs.rollout(dict.fromkeys(envs.possible_agents, np.zeros((8, 2), int)))
        assert_equal((rollout.rewards["team"], rollout.terminated["__all__"]), (team, over))
        envs.reset(seed=0)
        rollout = envs.rollout(policy=lambda *_: {"first": [0, 0], "second": [0, 0]}, steps=8)
        assert_equal((rollout.rewards["team"], rollout.terminated["__all__"]), (team, over))


def test_an_sb3_row_has_in_its_info_what_has_no_other_place():
    with ParallelVectorEnv([Teamed], num_workers=0) as envs:
        rows = envs.as_sb3()
        rows.seed(0), rows.reset()
        first, second = [rows.step(np.zeros(2, int))[3] for _ in range(2)][1]
    extras = {"rewards": {"team": 2.0}, "terminations": {"__all__": False}}
    assert (first["rank"], first["ringstep.extras"]) == (1, extras | {"infos": {"rank": 2}})
    assert (second["rank"], second["ringstep.extras"]) == (2, extras)
