"""The Python side of the native MuJoCo envs, which only builds their model."""
