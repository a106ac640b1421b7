"""Saves one env's state, and loads it into an env of the same kind, in any process."""

import contextlib
import functools
import gc
import pickle
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

from ringstep._errors import BadValue, Error
from ringstep._state import frozen, layer_records, objects, refusals, replayed_episode, spaces
from ringstep._state.generators import Generators
from ringstep._state.layers import Chain
from ringstep._state.objects import ATOMS
from ringstep._state.reader import Reader
from ringstep._state.replay import Recorder
from ringstep._state.shared_data import Attachments
from ringstep._state.snapshot_context import SnapshotContext
from ringstep._state.version_1 import old_tags as version_1
from ringstep._state.writer import Writer

P = ParamSpec("P")
T = TypeVar("T")
Latest = tuple[Any, dict[Any, Any]]  # an observation and an info
_SPACES = ("observation_space", "action_space")


def _without_collections(function: Callable[P, T]) -> Callable[P, T]:
    """The collector would go through a large state's new objects again and again."""

    @functools.wraps(function)
    def paused(*args: P.args, **kwargs: P.kwargs) -> T:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            return function(*args, **kwargs)
        finally:
            if was_enabled:
                gc.enable()

    return paused


class Host(NamedTuple):
    """What a Snapshotter has from the env's worker."""

    pool: str = ""  # an id that no other pool has
    generators: Generators | None = None  # which the env has entered
    repeat_call: replayed_episode.RepeatCall | None = None
    begin_operation: Callable[[], object] = lambda: None  # restarts the clock of worker_timeout


class Request(NamedTuple):
    """How a state is to be loaded."""

    attached: Sequence[bytes] = ()
    common: Attachments | None = None  # see Reader, as for the next
    is_own: bool = False
    takes_keywords: bool = False


class Snapshotter:
    """The state's pickle is a dict of plain data. Its "layers" and "latest" are further pickles,
    so that the rest is checked before anything is built. `end`: as for a Chain."""

    def __init__(
        self,
        env: Any,
        context: SnapshotContext | None = None,
        host: Host | None = None,
        end: Any = None,
    ) -> None:
        self._env, self._host, self._end = env, host or Host(), end
        self._context = context or SnapshotContext(env, end=end)
        self._keywords = self._context.initial.keywords.described  # A restore may bring others.
        self._last_chain: Chain | None = None
        self._proved = (-1, -1, -1)  # how many kinds of object have been read back

    @property
    def _chain(self) -> Chain:
        if self._last_chain is None or not self._last_chain.is_current():
            self._last_chain = Chain(self._env, self._end)
        return self._last_chain

    def kind(self) -> str:
        return self._chain.kind

    def kind_in_version_1(self) -> str:
        return Chain(self._env, version=1).kind

    def note_call(self, call: replayed_episode.Call) -> contextlib.AbstractContextManager[None]:
        """Around a call that may change the env, which a Replay must then make again."""
        layers = self._chain.layers
        replay = next((each for each in layers if isinstance(each, Recorder)), None)
        return (
            contextlib.nullcontext() if replay is None else replayed_episode.recording(replay, call)
        )

    @_without_collections
    def save(self, latest: Latest, attachments: Attachments | None = None) -> bytes:
        """Raises a refusal unless the state is whole, and can be loaded."""
        chain, context, attachments = self._chain, self._context, attachments or Attachments()
        records = []
        for index, layer in enumerate(chain.layers):
            refusals.check_layer(layer)
            records.append(layer_records.record(chain, index, context))
            if isinstance(layer, Recorder):
                replayed_episode.add_to_record(layer, records[-1])
                break
        layers, writer = layer_records.write(records, chain, context, attachments)
        held = [
            at
            for at in range(len(records))
            if id(objects.dict_of(chain.layers[at])) in writer.saved
        ]
        if held:
            for at in held:
                records[at]["dict"] = objects.dict_of(chain.layers[at])
            layers, writer = layer_records.write(records, chain, context, attachments)
        refusals.check_env(writer, records)
        generators = self._host.generators
        state = {
            "kind": chain.kind,
            "spaces": [spaces.signature(getattr(self._env, name)) for name in _SPACES],
            "pool": self._host.pool,
            "keywords": self._keywords,
            "generators": generators and generators.save(),
            "layers": layers,
            "latest": self._save_latest(chain, *latest),
        }
        if self._proved != (
            kinds := (context.registry_version, len(context.reducers), len(context.codes))
        ):
            self._read_back(state, attachments)
            self._proved = kinds
        return frozen.HEADER + pickle.dumps(state, 5)

    def _read_back(self, state: dict[str, Any], attachments: Attachments) -> None:
        request = Request(list(attachments.by_key.values()), attachments, takes_keywords=True)
        try:
            self._prepare(state, frozen.VERSION, request)
        except Exception as error:
            name = type(self._chain.layers[-1]).__name__
            raise layer_records.refusal(
                name, f"what was saved of it cannot be loaded: {error!r}"
            ) from error

    def _save_latest(self, chain: Chain, observation: Any, info: Any) -> tuple[Any, ...]:
        """Each item has a pickle of its own, so that one that fails takes no other with it."""

        def dumps(value: Any) -> bytes:
            return Writer(chain.layers, self._context, Attachments(), attached=False).dumps(value)

        items: list[Any] = []
        for item in info.items():
            with contextlib.suppress(Exception):
                items.append(item if ATOMS.issuperset(map(type, item)) else dumps(item))
        if type(observation) is np.ndarray and observation.dtype.kind in "biuf":
            return (observation.tobytes(), observation.dtype.str, observation.shape), items
        try:
            return dumps(observation), items
        except Exception as error:
            raise layer_records.refusal("the last observation", error) from error

    @_without_collections
    def prepare(self, state: bytes, request: Request | None = None) -> Callable[[], Latest]:
        """Changes nothing. What it returns loads the state, and gives its `latest`."""
        version = frozen.version_of(state)
        try:
            return self._prepare(
                pickle.loads(memoryview(state)[len(frozen.HEADER) :]), version, request or Request()
            )
        except Error:
            raise
        except Exception as error:
            raise BadValue(f"the saved state cannot be loaded: {error!r}") from error

    def _require_alike(self, state: dict[str, Any], chain: Chain, request: Request) -> None:
        if state["kind"] != chain.kind:
            raise BadValue(f"the saved env is {state['kind']}, and this one is {chain.kind}")
        for name, saved in zip(_SPACES, state["spaces"], strict=True):
            if not request.is_own and spaces.signature(space := getattr(self._env, name)) != saved:
                raise BadValue(f"its {name} is {space}, and the saved env had another")
        # Within one pool a state may go to any env, as when it is cloned.
        if request.takes_keywords or (self._host.pool and state.get("pool") == self._host.pool):
            return
        if differences := self._context.initial.keywords.differences(state.get("keywords")):
            raise BadValue(
                f"the saved env was made with other keywords: {'; '.join(differences)}. Make the "
                'envs alike, or pass keywords="saved" to go on with the saved ones'
            )

    def _prepare(
        self, state: dict[str, Any], version: int, request: Request
    ) -> Callable[[], Latest]:
        chain = Chain(self._env, self._end, version) if version == 1 else self._chain
        host = self._host
        self._require_alike(state, chain, request)
        generators = host.generators if state.get("generators") else None
        if generators is not None:
            generators.check(state["generators"])
        cls = version_1.Reader if version == 1 else Reader
        reader = cls(chain.layers, self._context, request.attached, request.common, request.is_own)
        records = reader.loads(state["layers"])
        loads = [
            layer_records.prepare(chain, index, each, reader) for index, each in enumerate(records)
        ]
        last, replayer = chain.layers[len(records) - 1], None
        if "replay" in records[-1]:
            replayer = replayed_episode.Replayer(last, records[-1]["replay"], version)
        seen, items = state["latest"][0], []
        is_array = type(seen) is tuple
        observation = reader.make("whole array", *seen) if is_array else reader.loads(seen)
        for item in state["latest"][1]:
            with contextlib.suppress(Exception):
                items.append(reader.loads(item) if type(item) is bytes else item)

        def load() -> Latest:
            # The calls that a replay makes again may change the layers around it, so it is first.
            episode = replayer and replayer.run(host.repeat_call, host.begin_operation)
            for each in *loads, *reader.pending:
                each()
            if replayer is not None:
                last._episode = episode
            if generators is not None:
                generators.load(state["generators"])
            self._keywords = state.get("keywords", self._keywords)
            chain.stand_in_for_reset()
            return observation, dict(items)

        return load
