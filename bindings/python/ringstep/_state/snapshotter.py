"""Saves one env's state, and loads it into an env of the same kind, in any process."""

import contextlib
import gc
import pickle
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ringstep._codec import objects
from ringstep._errors import BadValue, Error
from ringstep._state import frozen, layer_records, refusals, replayed_episode, spaces
from ringstep._state.generators import Generators
from ringstep._state.layers import Chain
from ringstep._state.reader import Reader, RestoreOptions
from ringstep._state.replay import Recorder
from ringstep._state.shared_data import Attachments
from ringstep._state.snapshot_context import SnapshotContext
from ringstep._state.version_1 import old_tags as version_1
from ringstep._state.writer import Writer

Latest = tuple[Any, dict[Any, Any]]  # an env's last observation and info
_SPACES = ("observation_space", "action_space")


@contextlib.contextmanager
def _gc_paused() -> Iterator[None]:
    """The garbage collector would go through a large state's new objects again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Worker(NamedTuple):
    """What a Snapshotter needs from the env's worker."""

    pool: str = ""  # an id that no other pool has
    generators: Generators | None = None  # The caller makes this env's the current ones.
    repeat_call: Callable[[replayed_episode.Call], object] = lambda call: None  # on this env
    begin_operation: Callable[[], object] = lambda: None  # restarts the clock of worker_timeout


class Snapshotter:
    """For one env with its wrappers, down to `end` if that is given.

    The state's pickle is a dict of plain data. Its "layers" and "latest" are further pickles, so
    that the rest is checked before anything is built.
    """

    def __init__(
        self,
        env: Any,
        context: SnapshotContext | None = None,
        worker: Worker | None = None,
        end: Any = None,
    ) -> None:
        self._env, self._worker, self._end = env, worker or Worker(), end
        self._context = context or SnapshotContext(env, end=end)
        self._keywords = self._context.initial.keywords.described  # A restore may bring others.
        self._last_chain = Chain(env, end)
        self._kinds_read_back: tuple[int, ...] = ()

    @property
    def chain(self) -> Chain:
        if not self._last_chain.is_current():
            self._last_chain = Chain(self._env, self._end)
        return self._last_chain

    @_gc_paused()
    def save(self, latest: Latest, attachments: Attachments | None = None) -> bytes:
        """Raises a refusal unless the state is complete, and can be loaded."""
        chain, context, attachments = self.chain, self._context, attachments or Attachments()
        records = []
        for index, layer in enumerate(chain.layers):
            refusals.check_layer(layer)
            records.append(layer_records.record(chain, index, context))
            if isinstance(layer, Recorder):
                replayed_episode.add_to_record(layer, records[-1])
                break
        layers, writer = layer_records.write(records, chain, context, attachments)
        # The env may hold `vars(layer)`, which must then stay that layer's own dict.
        for record, layer in zip(records, chain.layers, strict=False):
            if id(own := objects.dict_of(layer)) in writer.saved:
                record["dict"] = own
        if any("dict" in each for each in records):
            layers, writer = layer_records.write(records, chain, context, attachments)
        refusals.check_env(writer, records)
        state = {
            "kind": chain.kind,
            "spaces": [spaces.signature(getattr(self._env, name)) for name in _SPACES],
            "pool": self._worker.pool,
            "keywords": self._keywords,
            "generators": self._worker.generators and self._worker.generators.save(),
            "layers": layers,
            "latest": self._save_latest(chain, *latest),
        }
        if self._kinds_read_back != (kinds := context.kinds_seen):
            self._read_back(state, attachments)
            self._kinds_read_back = kinds
        return frozen.HEADER + pickle.dumps(state, 5)

    def _read_back(self, state: dict[str, Any], attachments: Attachments) -> None:
        """A state that would not load is refused now, and not on the day that it is needed."""
        attached = list(attachments.by_key.values())
        try:
            self._prepare(state, Reader, RestoreOptions(attached, attachments, takes_keywords=True))
        except Exception as error:
            reason = f"what was saved of it cannot be loaded: {error!r}"
            raise refusals.refusal(type(self.chain.layers[-1]).__name__, reason) from error

    def _save_latest(self, chain: Chain, observation: Any, info: Any) -> tuple[Any, ...]:
        """Each item of the info has its own pickle, so that only those that fail are left out."""

        def dumps(value: Any) -> bytes:
            return Writer(chain.layers, self._context, Attachments(), standalone=True).dumps(value)

        items: list[Any] = []
        for item in info.items():
            with contextlib.suppress(Exception):
                items.append(item if objects.ATOMS.issuperset(map(type, item)) else dumps(item))
        if type(observation) is np.ndarray and observation.dtype.kind in "biuf":
            return (observation.tobytes(), observation.dtype.str, observation.shape), items
        try:
            return dumps(observation), items
        except Exception as error:
            raise refusals.refusal("the last observation", error) from error

    @_gc_paused()
    def prepare(self, state: bytes, options: RestoreOptions | None = None) -> Callable[[], Latest]:
        """Checks the state and changes nothing. The function that it returns loads the state."""
        cls = version_1.Reader if frozen.version_of(state) == 1 else Reader
        try:
            header = pickle.loads(memoryview(state)[len(frozen.HEADER) :])
            return self._prepare(header, cls, options or RestoreOptions())
        except Error:
            raise
        except Exception as error:
            raise BadValue(f"the saved state cannot be loaded: {error!r}") from error

    def _require_alike(self, state: dict[str, Any], chain: Chain, options: RestoreOptions) -> None:
        if state["kind"] != chain.kind:
            raise BadValue(f"the saved env is {state['kind']}, and this one is {chain.kind}")
        for name, saved in zip(_SPACES, state["spaces"], strict=True):
            if not options.is_own and spaces.signature(space := getattr(self._env, name)) != saved:
                raise BadValue(f"its {name} is {space}, and the saved env had another")
        # Within one pool a state may go to any env, as when it is cloned.
        if options.takes_keywords or (self._worker.pool and state.get("pool") == self._worker.pool):
            return
        if differences := self._context.initial.keywords.differences(state.get("keywords")):
            raise BadValue(
                f"the saved env was made with other keywords: {'; '.join(differences)}. Make the "
                'envs alike, or pass keywords="saved" to go on with the saved ones'
            )

    def _prepare(
        self, state: dict[str, Any], cls: type[Reader], options: RestoreOptions
    ) -> Callable[[], Latest]:
        chain = self.chain if cls is Reader else Chain(self._env, self._end, cls.version)
        self._require_alike(state, chain, options)
        worker = self._worker
        generators = worker.generators if state.get("generators") else None
        if generators is not None:
            generators.check(state["generators"])
        reader = cls(chain.layers, self._context, options)
        records = reader.loads(state["layers"])
        layer_records.prepare(chain, records, reader)
        last, played = chain.layers[len(records) - 1], records[-1].get("replay")
        replayer = played and replayed_episode.Replayer(last, played, cls)
        saved, items = state["latest"][0], []
        is_array = type(saved) is tuple
        observation = reader.make("whole array", *saved) if is_array else reader.loads(saved)
        for item in state["latest"][1]:
            with contextlib.suppress(Exception):
                items.append(reader.loads(item) if type(item) is bytes else item)

        def load() -> Latest:
            # The calls that a replay makes again may change the layers around it, so it is first.
            episode = replayer and replayer.run(worker.repeat_call, worker.begin_operation)
            reader.commit()
            if replayer is not None:
                last._episode = episode
            if generators is not None:
                generators.load(state["generators"])
            self._keywords = state.get("keywords", self._keywords)
            chain.mark_as_reset()
            return observation, dict(items)

        return load
