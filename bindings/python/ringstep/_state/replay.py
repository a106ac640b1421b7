"""The wrapper for envs whose state cannot be saved."""

import copy
from typing import TYPE_CHECKING, Any, SupportsFloat

import gymnasium as gym

if TYPE_CHECKING:
    from ringstep._state.episodes import Episode


class Replay(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Lets snapshots hold an env that cannot be saved, such as one that uses Box2D or PyBullet.

    It keeps what can be saved of the env before each reset, generators included, and the actions
    since. A restore plays the episode again, so it takes as long as the episode has, and raises if
    any observation or reward differs. Put wrappers that write files, such as Monitor, outside it.
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        from ringstep._state.names import Names  # Here, so that `import ringstep` stays fast.

        gym.utils.RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, env)
        self._names = Names()
        self._episode: Episode | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        from ringstep._state import episodes

        self._episode = None
        episode = episodes.begin(self.env, self._names, seed, copy.deepcopy(options))
        result: tuple[Any, dict[str, Any]] = episode.reset(self.env)
        self._episode = episode
        return result

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if (episode := self._episode) is None:
            return self.env.step(action)
        self._episode = None  # After a step that raised, nobody knows what the env has done.
        result: tuple[Any, SupportsFloat, bool, bool, dict[str, Any]] = episode.step(
            self.env, action
        )
        self._episode = episode
        return result


# Here and not in _public.py, which most workers never import: specs and pickles name it.
Replay.__module__ = "ringstep"
