from room import Room

import ringstep

heat = [1, 0, 1, 0]

with ringstep.make_vec(Room, 4) as envs:
    envs.reset(seed=0)
    for _ in range(30):
        envs.step(heat)
    envs.snapshot().save("rooms.snapshot")
    expected = envs.step(heat)[0]

# This half could be another program, on another day.
with ringstep.make_vec(Room, 4) as envs:
    obs, infos = envs.restore(ringstep.Snapshot.load("rooms.snapshot"))  # in place of reset
    print("the same future:", (envs.step(heat)[0] == expected).all())
