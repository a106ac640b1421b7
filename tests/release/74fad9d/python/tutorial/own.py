from room import Room

import ringstep


def thermostat(obs):
    return (obs[:, 0] < 20).astype(int)


with ringstep.make_vec(Room, 8, outside=0.0) as envs:
    episodes = ringstep.run_episodes(envs, thermostat, 16, seed=0)
    print(len(episodes), "episodes of", len(episodes[0]), "steps")
    envs.set_attr("outside", -10.0)  # This reaches every env in its worker.
    print(envs.get_attr("outside")[0])
