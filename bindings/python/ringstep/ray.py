"""ringstep on several machines. Importing this module imports Ray."""

from ringstep._api.ray_env import RayVectorEnv

__all__ = ["RayVectorEnv"]
