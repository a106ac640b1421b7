"""ringstep for Tianshou. Importing this module imports Tianshou and PyTorch."""

from ringstep._api.tianshou_env import TianshouVectorEnv, as_tianshou

__all__ = ["TianshouVectorEnv", "as_tianshou"]

TianshouVectorEnv.__module__ = as_tianshou.__module__ = __name__
