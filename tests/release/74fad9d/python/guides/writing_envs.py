"""From docs/writing-envs.md."""

import ringstep

envs = ringstep.make_vec("./libcorridor.so", 8, length=5)

corridors = envs

envs = ringstep.make_vec(["./thermostat", "5"], 8)
