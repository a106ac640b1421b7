"""From docs/hosted.md."""

import ringstep

envs = ringstep.make_vec(
    "ale_py:ALE/Pong-v5", 4, vectorization_mode="vector_entry_point", max_restarts=3, stack_num=2
)
obs, infos = envs.reset(seed=0)
obs, rewards, terminated, truncated, infos = envs.step(envs.action_space.sample())
