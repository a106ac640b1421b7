"""The Python side of the built-in native envs: their ids, MuJoCo models and frames."""
