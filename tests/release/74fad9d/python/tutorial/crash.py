import os

from room import Room

import ringstep


class FragileRoom(Room):
    def step(self, action):
        if action == 1:
            os._exit(1)  # The process dies at once, as in a crash.
        return super().step(action)


with ringstep.make_vec(FragileRoom, 4, num_workers=2, max_restarts=3, worker_timeout=30) as envs:
    envs.reset(seed=0)
    obs, rewards, terminated, truncated, infos = envs.step([0, 0, 0, 1])
    print("truncated:", truncated)
    print("restarted:", infos["restarted"])
    envs.step([0, 0, 0, 0])  # All four work again.
