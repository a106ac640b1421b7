import ringstep

with ringstep.make_vec("CartPole-v1", 16) as envs:
    obs, infos = envs.reset(seed=0)
    obs, rewards, terminated, truncated, infos = envs.step(envs.action_space.sample())
    print(obs.shape, rewards.shape)
