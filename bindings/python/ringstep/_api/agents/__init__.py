"""PettingZoo's parallel envs on a pool."""
