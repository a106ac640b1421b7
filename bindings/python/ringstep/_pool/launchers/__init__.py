"""How and where a pool's workers start: on this machine, by multiprocessing, or on Ray."""
