"""What a vector class tells its Session: how its trainer wants actions and results."""

from collections.abc import Sequence
from typing import Any

from ringstep._core import Format, Handover
from ringstep._session.results import Rollout

Raw = tuple[Any, ...]  # a result in one of the view's formats
Converted = tuple[Any, Any]  # the class's own result, and its new `_tracked`


class Converter:
    """The defaults are Gymnasium's. The names are private, since the class is one that users see.

    A call may be interrupted and its result converted again, and a rollout converts many steps
    before the user has any. So a class keeps what it must know of earlier results in `_tracked`,
    which a conversion gets, and returns in a new version without changing the old one. The Session
    stores that version as the user gets the result.
    """

    _step_format = Format.GYMNASIUM
    _reset_format = Format.GYMNASIUM
    _tracked: Any = None
    _snapshot_key = ""  # the name of its part in snapshots
    _autoreset_infos: Any = None  # With one of SB3's formats: a list for automatic resets' infos.

    def _convert_actions(self, actions: Any, for_rollout: bool = False) -> Any:
        """What the view takes. `for_rollout`: they are given before a rollout's first step."""
        return actions

    def _convert_observations(self, batch: Any) -> Any:
        """Those of all envs, as the next two methods convert them. It serves a rollout's policy."""
        return batch

    def _convert_reset(
        self, raw: Raw, tracked: Any, env_ids: Any, saved: dict[int, Any]
    ) -> Converted:
        """Converts the result of a reset or restore. `raw` has all envs' rows, with infos last.

        `env_ids` are the envs that began anew: what the class gave `wait_reset`, the restored envs,
        or none at the start of a rollout. `saved` has, by env, what `_save` gave for the snapshot.
        """
        return (raw[0], raw[4]), tracked

    def _convert_step(self, raw: Raw, tracked: Any) -> Converted:
        return raw, tracked

    def _convert_rows(self, raw: Raw, tracked: Any, env_ids: Any) -> Converted:
        """The fields of a Batch, from Gymnasium's format: for `recv`, and for an EnvError."""
        return raw, tracked

    def _observations_and_infos(self, result: Any, of_reset: bool = False) -> tuple[Any, Any]:
        """Finds them in one of the class's own results, for a policy and for `Rollout.infos`."""
        return (result, None) if of_reset and is_sb3(self) else (result[0], result[-1])

    def _convert_rollout(self, rollout: Rollout, first: Any, steps: Sequence[Any]) -> Rollout:
        """`rollout` is stacked from the raw results, and `first` and `steps` are converted ones.

        `first` is None and `steps` is empty if the engine's arrays hold all that is needed.
        """
        return rollout

    def _save(self, env_ids: Sequence[int]) -> Any:
        """For a snapshot: None, or a list with this class's own state of each env, fit for JSON."""
        return None


def is_sb3(envs: Converter) -> bool:
    """Whether its steps give `dones` for both flags, and its resets give only observations."""
    return envs._step_format in (Format.SB3_FLOAT32, Format.SB3_FLOAT64)


def hand_over(handover: Handover, envs: Converter, converted: Converted) -> Any:
    """Gives the result. At the same moment it ceases to be pending, and `_tracked` is stored."""
    result, tracked = converted
    if tracked is not envs._tracked:
        handover = handover.setting(envs, _tracked=tracked)
    return handover[result]
