"""From docs/pettingzoo.md."""

from mpe2.simple_spread.simple_spread import parallel_env

from ringstep.pettingzoo import ParallelVectorEnv

with ParallelVectorEnv([parallel_env] * 16, num_workers=2) as envs:
    observations, infos = envs.reset(seed=0)  # observations["agent_0"].shape == (16, 18)
    actions = {agent: envs.action_space(agent).sample() for agent in envs.possible_agents}
    observations, rewards, terminated, truncated, infos = envs.step(actions)

with ParallelVectorEnv([parallel_env] * 16) as envs:
    envs.send_reset(seed=0)
    for _ in range(100):
        batch = envs.recv(min_envs=8)
        ids = batch.env_ids
        actions = {agent: envs.action_space(agent).sample()[ids] for agent in envs.possible_agents}
        envs.send(actions, ids)
