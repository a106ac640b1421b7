"""ParallelVectorEnv against the same envs run alone."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector.utils import iterate
from numpy.testing import assert_equal

import ringstep
from facts import in_order, naming
from parallel_envs import Party, Quiz, adversary, spread, zombies
from ringstep.pettingzoo import ParallelVectorEnv

MODES = ["NextStep", "SameStep", "Disabled"]


def zeros_like(value):
    if isinstance(value, dict):
        return {key: zeros_like(each) for key, each in value.items()}
    return np.zeros_like(value)


def info_of(infos, env):
    return {key: values[env] for key, values in infos.items() if infos.get(f"_{key}", [0] * 9)[env]}


def sample(envs):
    return {agent: envs.action_space(agent).sample() for agent in envs.possible_agents}


def check_observations(envs, index, observations, infos, expected, expected_infos, present):
    for agent in envs.possible_agents:
        seen = list(iterate(envs.observation_space(agent), observations[agent]))[index]
        assert_equal(seen, expected.get(agent, zeros_like(seen)))
        assert_equal(info_of(infos[agent], index), expected_infos.get(agent, {}))
        assert envs.agent_mask[agent][index] == (agent in present)


def run_beside_lone_envs(factory, mode, steps, count=3, num_workers=2):
    """Returns counts of what happened, so that a test can tell that its case came up."""
    alone, events = [factory() for _ in range(count)], Counter()
    with ParallelVectorEnv([factory] * count, autoreset_mode=mode, num_workers=num_workers) as envs:
        for place, agent in enumerate(envs.possible_agents):
            assert envs.single_observation_space(agent) == alone[0].observation_space(agent)
            assert envs.single_action_space(agent) == alone[0].action_space(agent)
            envs.action_space(agent).seed(place)
        batch = envs.reset(seed=5)
        for index, env in enumerate(alone):
            check_observations(envs, index, *batch, *env.reset(seed=5 + index), env.agents)
        last = [None] * count
        for _ in range(steps):
            actions = sample(envs)
            observations, *numbers, infos = envs.step(actions)
            for index, env in enumerate(alone):
                before = set(env.agents)
                if before:
                    last[index] = env.step({agent: actions[agent][index] for agent in env.agents})
                    seen, *expected, told = last[index]
                    events["joined"] += bool(set(env.agents) - before)
                    events["left early"] += bool(env.agents and before - set(env.agents))
                    events["ended"] += not env.agents
                elif mode == "NextStep":
                    (seen, told), expected = env.reset(), [{}, {}, {}]
                else:
                    seen, expected, told = last[index][0], [{}, *last[index][2:4]], {}
                    events["parked"] += 1
                assert envs.env_done[index] == (not env.agents)
                for batches, own in zip(numbers, expected, strict=True):
                    for agent in envs.possible_agents:
                        assert batches[agent][index] == own.get(agent, 0)
                if mode == "SameStep" and not env.agents:
                    assert_equal(infos["final_obs"][index], seen)
                    for agent in envs.possible_agents:
                        assert info_of(infos["final_info"][agent], index) == told.get(agent, {})
                    seen, told = env.reset()
                check_observations(envs, index, observations, infos, seen, told, env.agents)
    return events


@pytest.mark.parametrize(("factory", "mode"), [(spread, "NextStep"), (adversary, "SameStep")])
def test_particle_envs_match_lone_ones(factory, mode):
    assert run_beside_lone_envs(factory, mode, steps=20)["ended"] >= 6


def test_agents_that_die_match_lone_ones():
    events = run_beside_lone_envs(zombies, "NextStep", steps=160, count=2)
    assert events["left early"] and events["ended"]


@pytest.mark.parametrize("mode", MODES)
def test_agents_that_join_and_leave_match_lone_ones(mode):
    events = run_beside_lone_envs(Party, mode, steps=30)
    assert events["joined"] and events["left early"] and events["ended"]
    assert bool(events["parked"]) == (mode == "Disabled")


def test_a_masked_reset_leaves_other_envs_parked():
    with ParallelVectorEnv([Party] * 2, autoreset_mode="Disabled", num_workers=0) as envs:
        envs.reset(seed=0)
        for _ in range(9):
            _, _, terminated, truncated, _ = envs.step(sample(envs))
        _, infos = envs.reset(options={"reset_mask": np.array([True, False]), "theme": 3})
        assert infos["host"]["theme"][0] == 3
        assert envs.env_done.tolist() == [False, True]
        assert envs.agent_mask["host"].tolist() == [True, False]
        _, _, still_terminated, still_truncated, _ = envs.step(sample(envs))
        for agent in envs.possible_agents:
            assert still_terminated[agent].tolist() == [False, terminated[agent][1]]
            assert still_truncated[agent].tolist() == [False, truncated[agent][1]]


def kill_at_next_step(envs, env):
    envs.apply(lambda own: setattr(own, "doomed", os.getpid()), env_ids=[env])


@pytest.mark.parametrize("mode", MODES)
def test_a_restart_truncates_the_agents_that_were_present(mode):
    with ParallelVectorEnv([Party] * 2, autoreset_mode=mode, num_workers=2, max_restarts=1) as envs:
        envs.reset(seed=0)
        envs.step(sample(envs))
        kill_at_next_step(envs, 1)
        _, rewards, terminated, truncated, infos = envs.step(sample(envs))
        cut = {"host": [False, True], "early": [False, True], "late": [False] * 2, 7: [False] * 2}
        assert_equal(truncated, cut)
        assert not np.any(list(terminated.values()))
        assert rewards["host"][0] >= 2 and rewards["host"][1] == 0
        assert infos["restarted"].tolist() == envs.env_done.tolist() == [False, True]
        assert envs.agent_mask["host"].tolist() == [True, mode == "SameStep"]
        truncated = envs.step(sample(envs))[3]
        assert truncated["early"][1] == (mode == "Disabled")
        assert envs.agent_mask["host"][1] == (mode != "Disabled")


def test_only_an_agent_that_is_absent_everywhere_may_lack_actions():
    with ParallelVectorEnv([Party] * 2, num_workers=0) as envs:
        envs.reset(seed=0)
        envs.step_async({"host": [1, 2]})
        assert envs.step_wait()[1]["host"].tolist() == [1.25, 1.5]
        with pytest.raises(ValueError, match=naming("env 0:", "'early'", "no action")):
            envs.step({"host": [1, 2]})
        with pytest.raises(ValueError, match=naming("no agent", "'guest'")):
            envs.step({**sample(envs), "guest": [0, 0]})
        with pytest.raises(TypeError, match=naming("actions", "dict", "agent")):
            envs.step([0, 0])
        assert envs.state().tolist() == [[1, 2], [1, 2]]


def test_attributes_are_those_of_the_layer_that_has_them():
    with ParallelVectorEnv([spread] * 2, num_workers=0) as envs:
        envs.set_attr("max_cycles", [1, 5])
        envs.envs[1].unwrapped.max_cycles = 2
        assert envs.get_attr("max_cycles") == (1, 2)
        assert envs.apply(lambda env, more: len(env.possible_agents) + more, 1) == [4, 4]
        envs.reset(seed=0)
        assert envs.step(sample(envs))[3]["agent_0"].tolist() == [True, False]
    assert envs.closed


def turn_based():
    from mpe2.simple_spread.simple_spread import env

    return env()


def party_with(**attributes):
    return type("Odd", (Party,), attributes)


@pytest.mark.parametrize(
    ("factory", "facts"),
    [
        (turn_based, ["turn-based", "parallel_env()"]),
        (lambda: gym.make("CartPole-v1"), ["no ParallelEnv"]),
        (party_with(possible_agents=()), ["no possible_agents"]),
        (
            party_with(possible_agents=Party.possible_agents[::-1]),
            ["possible_agents", "[7, 'late',", "['host', 'early',"],
        ),
    ],
)
def test_an_unfit_env_is_refused_by_number(factory, facts):
    with pytest.raises(ringstep.Error, match=naming("env 1:", *facts)):
        ParallelVectorEnv([Party, factory], num_workers=0)


def test_an_agent_without_a_place_is_named():
    with ParallelVectorEnv([party_with(possible_agents=("host",))], num_workers=0) as envs:
        envs.reset()
        envs.set_attr("possible_agents", [Party.possible_agents])
        with pytest.raises(ValueError, match=naming("env 0:", "'early'", "possible_agents")):
            envs.step({"host": [0]})


@pytest.mark.parametrize("factory", [spread, Party])
def test_sb3_rows_match_lone_envs(factory):
    alone, ends = [factory() for _ in range(2)], 0
    with ParallelVectorEnv([factory] * 2, num_workers=0) as envs:
        venv, agents = envs.as_sb3(absent="pad"), envs.possible_agents
        batch_space = gym.vector.utils.batch_space(venv.observation_space, venv.num_envs)
        venv.seed(3)
        rows = venv.reset()
        seen = [env.reset(seed=3 + index)[0] for index, env in enumerate(alone)]
        for actions in np.random.default_rng(0).integers(3, size=(25, 2, len(agents))):
            for row, observation in enumerate(iterate(batch_space, rows)):
                index, agent = row // len(agents), agents[row % len(agents)]
                present = agent in alone[index].agents
                assert venv.agent_mask[row] == present
                assert_equal(
                    observation, seen[index][agent] if present else zeros_like(observation)
                )
            rows, rewards, dones, infos = venv.step(actions.ravel())
            for index, env in enumerate(alone):
                own = {agent: actions[index, agents.index(agent)] for agent in env.agents}
                seen[index], reward, terminated, truncated, told = env.step(own)
                for row, agent in enumerate(agents, index * len(agents)):
                    assert rewards[row] == np.float32(reward.get(agent, 0))
                    assert dones[row] == bool(terminated.get(agent) or truncated.get(agent))
                    info = {**told.get(agent, {}), "TimeLimit.truncated": truncated.get(agent, 0)}
                    if dones[row]:
                        info["terminal_observation"] = seen[index][agent]
                        ends += 1
                    assert_equal(infos[row], info)
                if not env.agents:
                    seen[index] = env.reset()[0]
    assert ends >= 12


def test_sb3_rows_reach_their_env_and_survive_its_restart():
    with ParallelVectorEnv([Party] * 2, num_workers=2, max_restarts=1) as envs:
        venv = envs.as_sb3(absent="pad")
        venv.set_attr("music", "folk", indices=[5])
        assert venv.get_attr("music") == ["jazz"] * 4 + ["folk"] * 4
        venv.set_options({"theme": 2})
        venv.reset()
        assert venv.reset_infos == [{"theme": 2}, {}, {}, {}] * 2
        venv.step(np.zeros(8, int))
        assert_equal(venv.env_method("state", indices=[0, 1]), [[1, 2], [1, 2]])
        kill_at_next_step(envs, 1)
        _, _, dones, infos = venv.step(np.zeros(8, int))
        assert dones.nonzero()[0].tolist() == [4, 5]
        assert infos[5]["restarted"] and infos[5]["TimeLimit.truncated"]
        assert venv.get_attr("music", 4) == ["folk"]


def test_by_default_sb3_gets_no_row_of_an_agent_that_has_left():
    with ParallelVectorEnv([Quiz] * 2, num_workers=0) as envs:
        venv, actions = envs.as_sb3(), np.zeros(4, int)
        for _ in range(2):
            venv.seed(0), venv.reset()
            for _ in range(3):
                venv.step(actions)
            for _ in range(2):
                with pytest.raises(RuntimeError, match=r"env 0.*'second'.*absent=\"pad\""):
                    venv.step(actions)
        assert envs.stats()["steps"] == 2 * 4 * 2


def test_by_default_sb3_gets_no_row_of_an_agent_that_has_yet_to_come():
    with ParallelVectorEnv([Party], num_workers=0) as envs:
        with pytest.raises(RuntimeError, match="'early'"):
            envs.as_sb3().reset()
        envs.reset()
        envs.step({"host": [0]})
        saved = envs.snapshot()
        with pytest.raises(RuntimeError, match="'late'"):
            envs.as_sb3().restore(saved)
        with pytest.raises(ValueError, match="absent"):
            envs.as_sb3(absent="zeros")


def test_agents_that_all_end_together_are_never_absent():
    with ParallelVectorEnv([spread], num_workers=0) as envs:
        venv = envs.as_sb3()
        venv.reset()
        assert sum(venv.step(np.zeros(3, int))[2].sum() for _ in range(12)) == 2 * 3


def test_the_conversion_that_the_error_names_plays_a_turn_based_game():
    import pettingzoo.utils
    from pettingzoo.classic.connect_four.connect_four import env as connect_four

    with pytest.raises(TypeError) as caught:
        ParallelVectorEnv([connect_four], num_workers=0)
    convert = getattr(pettingzoo.utils, str(caught.value).split("utils.")[1].split(".")[0])
    with ParallelVectorEnv([lambda: convert(connect_four())], num_workers=0) as envs:
        envs.reset(seed=0)
        for _ in range(7):
            rewards = envs.step({"player_0": [0], "player_1": [1]})[1]
        assert_equal(rewards, {"player_0": [1], "player_1": [-1]})
        assert envs.env_done.all()


def test_agents_with_unequal_spaces_cannot_share_a_policy():
    with (
        ParallelVectorEnv([adversary], num_workers=0) as envs,
        pytest.raises(
            ValueError,
            match=naming(in_order("'adversary_0'", "(8,)"), in_order("'agent_0'", "(10,)")),
        ),
    ):
        envs.as_sb3()


def test_ppo_learns_one_policy_for_all_agents():
    from stable_baselines3 import PPO

    with ParallelVectorEnv([Quiz] * 8, num_workers=0) as envs:
        options = {"n_steps": 16, "batch_size": 256, "learning_rate": 0.01, "gamma": 0.5}
        model = PPO("MlpPolicy", envs.as_sb3(absent="pad"), seed=0, **options).learn(3000)
        observations, _ = envs.reset(seed=1)
        scores = Counter()
        for _ in range(8):
            actions = {agent: model.predict(each)[0] for agent, each in observations.items()}
            observations, rewards, *_ = envs.step(actions)
            scores.update({agent: each.mean() for agent, each in rewards.items()})
    assert scores["first"] > 0.85 * 8 and scores["second"] > 0.85 * 4  # Guessing scores a third.


@pytest.mark.heavy
def test_the_example_trains_ppo_on_simple_spread():
    example = Path(__file__).parents[4] / "examples" / "shared_policy.py"
    lines = subprocess.check_output([sys.executable, example, "2400"], text=True).splitlines()
    returns = dict(line.split(": mean return ") for line in lines if "mean return" in line)
    assert list(returns) == ["agent_0", "agent_1", "agent_2"]
    assert all(-100 < float(each) < 0 for each in returns.values())


def test_importing_ringstep_imports_no_extra():
    code = "import ringstep, sys; sys.exit(bool({'pettingzoo', 'ray', 'torch'} & set(sys.modules)))"
    assert subprocess.call([sys.executable, "-c", code]) == 0
