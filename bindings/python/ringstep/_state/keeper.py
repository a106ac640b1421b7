"""Saves one env's state, and loads it into an env of the same kind, in any process."""

import contextlib
import pickle
from collections.abc import Callable
from typing import Any

from ringstep._errors import BadValue, Error
from ringstep._state import contents, episodes, frozen, process, registry, spaces
from ringstep._state.layers import Chain
from ringstep._state.names import Names
from ringstep._state.objects import ATOMS
from ringstep._state.reader import Reader
from ringstep._state.replay import Replay
from ringstep._state.writer import Writer

Latest = tuple[Any, dict[Any, Any]]  # an observation and an info
_SPACES = ("observation_space", "action_space")


class Keeper:
    """The state's pickle is a dict of plain data. Its "layers" and "latest" are further pickles,
    so that the rest is checked before anything is built."""

    def __init__(self, env: Any) -> None:
        self._env = env
        self._names = Names()

    def kind(self) -> str:
        return Chain(self._env).kind()

    def save(self, latest: Latest) -> bytes:
        chain = Chain(self._env)
        records = []
        for index, layer in enumerate(chain.layers):
            if isinstance(layer, Replay):
                records.append(self._record_replay(chain, index))
                break
            cls = type(layer)
            if registry.entry_of(cls) is None and (name := process.simulator_used_by(cls)):
                reason = f"it uses {name}, which keeps its state outside the env"
                raise contents.refusal(cls.__name__, reason)
            records.append(contents.record(chain, index, self._names))
        writer = contents.writer_for(chain, self._names)
        try:
            layers = writer.dumps(records)
        except Exception as error:
            raise contents.explain(chain, writer, error) from error
        state = {
            "kind": chain.kind(),
            "spaces": [spaces.signature(getattr(self._env, name)) for name in _SPACES],
            "layers": layers,
            "latest": self._save_latest(chain, *latest),
        }
        return frozen.HEADER + pickle.dumps(state, 5)

    def _record_replay(self, chain: Chain, index: int) -> contents.Record:
        replay = chain.layers[index]
        if replay._episode is None:
            raise BadValue("ringstep.Replay has no episode to save; reset the env first")
        record = contents.record(chain, index, self._names)
        del record["own"]["_episode"], record["own"]["_names"]
        record["kept"].append("_names")
        return record | {"replay": episodes.save(replay.env, replay._episode)}

    def _save_latest(self, chain: Chain, observation: Any, info: Any) -> tuple[Any, ...]:
        """Each item has a pickle of its own, so that one that fails takes no other with it."""

        def dumps(value: Any) -> bytes:
            return Writer(chain.layers, self._names, attached=False).dumps(value)

        items: list[Any] = []
        for item in info.items():
            with contextlib.suppress(Exception):
                items.append(item if ATOMS.issuperset(map(type, item)) else dumps(item))
        try:
            return dumps(observation), items
        except Exception as error:
            raise contents.refusal("the last observation", error) from error

    def prepare(self, state: bytes) -> Callable[[], Latest]:
        """Changes nothing. What it returns loads the state, and gives its `latest`."""
        frozen.check_header(state)
        try:
            return self._prepare(pickle.loads(memoryview(state)[len(frozen.HEADER) :]))
        except Error:
            raise
        except Exception as error:
            raise BadValue(f"the saved state cannot be loaded: {error!r}") from error

    def _prepare(self, state: dict[str, Any]) -> Callable[[], Latest]:
        chain = Chain(self._env)
        if state["kind"] != chain.kind():
            raise BadValue(f"the saved env is {state['kind']}, and this one is {chain.kind()}")
        for name, saved in zip(_SPACES, state["spaces"], strict=True):
            if spaces.signature(space := getattr(self._env, name)) != saved:
                raise BadValue(f"its {name} is {space}, and the saved env had another")
        reader = Reader(chain.layers, self._names)
        records = reader.loads(state["layers"])
        loads = [
            contents.prepare(chain, index, record, reader, self._names)
            for index, record in enumerate(records)
        ]
        last, rerun = chain.layers[len(records) - 1], None
        if "replay" in records[-1]:
            rerun = episodes.Rerun(last.env, records[-1]["replay"], last._names)
        observation, items = reader.loads(state["latest"][0]), []
        for item in state["latest"][1]:
            with contextlib.suppress(Exception):
                items.append(reader.loads(item) if type(item) is bytes else item)

        def load() -> Latest:
            for each in *loads, *reader.pending:
                each()
            if rerun is not None:
                last._episode = None
                last._episode = rerun.run()
            chain.stand_in_for_reset()
            return observation, dict(items)

        return load
