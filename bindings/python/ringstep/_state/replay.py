"""The wrapper for envs whose state cannot be saved."""

import copy
import functools
import importlib
import sys
from typing import TYPE_CHECKING, Any

import gymnasium as gym

from ringstep._state.snapshot_context import SnapshotContext

if TYPE_CHECKING:
    from ringstep._state.replayed_episode import Episode


class Recorder:
    """The part of a Replay that is the same for Gymnasium's envs and PettingZoo's."""

    env: Any
    _episode: "Episode | None" = None
    _context: SnapshotContext | None = None
    _fault: str | None = None  # why this episode cannot be played again

    @property
    def context(self) -> SnapshotContext:
        if self._context is None:
            self._context = SnapshotContext(self.env)
        return self._context

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        from ringstep._state import replayed_episode  # Here, to keep `import ringstep` fast.

        self._episode, self._fault = None, "its reset has raised"
        episode = replayed_episode.begin(self.env, self.context, seed, copy.deepcopy(options))
        result = episode.reset(self.env)
        self._episode, self._fault = episode, None
        return result

    def step(self, action: Any) -> Any:
        if (episode := self._episode) is None:
            return self.env.step(action)
        # After a step that raised, nobody knows what the env has done.
        self._episode, self._fault = None, "a step has raised"
        result = episode.step(self.env, action)
        self._episode, self._fault = episode, None
        return result


class Replay(Recorder, gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Lets snapshots hold an env that cannot be saved, such as one that uses Box2D or PyBullet.

    It keeps what can be saved of the env before each reset, generators included, and the actions
    and calls since. A restore plays the episode again, so it takes as long as the episode has, and
    raises if any observation or reward differs. Put wrappers that write files, such as Monitor,
    outside it. For a PettingZoo parallel env, it gives a parallel env.
    """

    def __new__(cls, env: Any = None) -> Any:
        pettingzoo = sys.modules.get("pettingzoo")
        if pettingzoo is not None and isinstance(env, pettingzoo.ParallelEnv):
            return _parallel_replay()(env)
        return super().__new__(cls)

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, env)
        _ = self.context  # It must see the env as it was built.


@functools.cache
def _parallel_replay() -> type:
    base: Any = importlib.import_module("pettingzoo.utils.wrappers").BaseParallelWrapper

    class ParallelReplay(Recorder, base):  # type: ignore[misc]
        def __init__(self, env: Any) -> None:
            base.__init__(self, env)
            _ = self.context

    return ParallelReplay


# Here and not in _api/public.py, which most workers never import: specs and pickles name it.
Replay.__module__ = "ringstep"
