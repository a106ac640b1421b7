"""From docs/first-ready.md."""

import ringstep

with ringstep.make_vec("CartPole-v1", 16) as envs:
    envs.send_reset(seed=0)
    for _ in range(1000):
        batch = envs.recv(min_envs=8)
        actions = (batch.obs[:, 2] > 0).astype(int)  # one for each of batch.env_ids
        envs.send(actions, batch.env_ids)
