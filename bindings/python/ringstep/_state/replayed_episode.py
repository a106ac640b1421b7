"""What Replay keeps of an episode, and how it plays the episode again."""

import contextlib
import copy
import dataclasses
import random
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ringstep._codec import digests, objects
from ringstep._errors import BadValue
from ringstep._state import generators, layer_records, paths, registry
from ringstep._state.external_state import simulator_used_by
from ringstep._state.layers import Chain
from ringstep._state.paths import Path
from ringstep._state.reader import Reader, RestoreOptions
from ringstep._state.shared_data import Attachments
from ringstep._state.snapshot_context import SnapshotContext
from ringstep._system import global_generators
from ringstep._system.interruptions import unless_it_fails

Call = tuple[Any, ...]  # of the pool into an env: the name of its verb, its arguments, and a value

_HANDLE = re.compile(r"(?i:client|conn)|(^|_)[cu]?id$|[a-z]I[dD]$|Uid$")
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


@dataclasses.dataclass
class Episode:
    """Snapshots store its fields by name."""

    before: bytes  # all of the env's state before the reset that could be saved
    seed: int | None
    options: Any
    global_generators: Any = None  # the env's own, before the reset
    calls: dict[int, list[bytes]] = dataclasses.field(default_factory=dict)  # by step
    actions: list[Any] = dataclasses.field(default_factory=list)
    # By step: the state of the env's generator, where an outer wrapper has drawn from it.
    draws: dict[int, Any] = dataclasses.field(default_factory=dict)
    generator: Any = None  # its state after the latest call
    outcome: bytes = b""  # a digest of every result so far

    def reset(self, env: Any) -> Any:
        result = env.reset(seed=self.seed, options=copy.deepcopy(self.options))
        self._note(env, result[:1])
        return result

    def step(self, env: Any, action: Any) -> Any:
        if (state := _generator_state(env)) != self.generator:
            self.draws[len(self.actions)] = state
        self.actions.append(copy.deepcopy(action))
        result = env.step(action)
        self._note(env, result[:4])
        return result

    def _note(self, env: Any, results: Any) -> None:
        self.generator = _generator_state(env)
        self.outcome = digests.of_bytes(self.outcome, *_leaves(results))


def _generator_state(env: Any) -> Any:
    """None unless it is of the kind that Gymnasium makes."""
    bits = getattr(vars(env.unwrapped).get("_np_random"), "bit_generator", None)
    return bits.state if type(bits) is np.random.PCG64 else None


def _leaves(value: Any) -> Iterator[bytes]:
    if isinstance(value, Mapping):
        value = [value[key] for key in sorted(value, key=str)]
    if isinstance(value, tuple | list):
        for each in value:
            yield from _leaves(each)
    elif not (array := np.asarray(value)).dtype.hasobject:
        yield array.tobytes()


def _renew_world(core: Any) -> None:
    """Two of Gymnasium's Box2D envs use one world for all episodes.

    The order in which it finds contacts depends on every body that it ever had, so an episode can
    be played again only if it began in a new world.
    """
    modules = {cls.__module__ for cls in type(core).__mro__}
    if modules & {f"gymnasium.envs.box2d.{name}" for name in ("bipedal_walker", "car_racing")}:
        core._destroy()
        core.world = type(core.world)(gravity=tuple(core.world.gravity))


def _may_be_handle(value: Any, layer: Any) -> bool:
    """Whether it may be a number that a simulator has given out in this process."""
    return type(value) is int and simulator_used_by(type(layer)) is not None


def _is_handle(name: str, value: Any, layer: Any) -> bool:
    return type(value) is int and bool(_HANDLE.search(name)) and _may_be_handle(value, layer)


def _dumps(value: Any, chain: Chain, context: SnapshotContext) -> bytes | None:
    """None if it cannot be saved. That is common here, and a refusal takes long to word."""
    writer = layer_records.writer_for(chain, context, Attachments())
    data = unless_it_fails(lambda: writer.dumps(value), None)
    return _dumps(value, chain, context) if data and writer.must_retry else data


def _unsavable(layer: Any, own: Any, chain: Chain, context: SnapshotContext) -> list[str]:
    """The names of those of a layer's attributes that cannot be saved."""
    return [
        name
        for name, each in own.items()
        if _is_handle(name, each, layer)
        or (type(each) not in objects.ATOMS and _dumps(each, chain, context) is None)
    ]


def _generators(starts: list[tuple[Path, Any]], chain: Chain) -> dict[Path, Any]:
    """The random generators that are attributes of the objects, at any depth."""
    return {
        (*path, name): each
        for path, owner in paths.walk(starts, skip=chain.layers)
        for name, each in objects.dict_of(owner).items()
        if type(each) in _GENERATORS and global_generators.name_of(each) is None
    }


def begin(env: Any, context: SnapshotContext, seed: int | None, options: Any) -> Episode:
    """Starts the record of an episode. Call it just before the reset."""
    _renew_world(Chain(env).layers[-1])
    own = generators.of_worker and generators.of_worker.save()
    return Episode(_all_that_can_be_saved(env, context), seed, options, own)


def _all_that_can_be_saved(env: Any, context: SnapshotContext) -> bytes:
    """The records of the layers, and the generators inside the attributes that those leave out."""
    chain = Chain(env)
    records, left_out = [], []
    for index, layer in enumerate(chain.layers):
        records.append(record := layer_records.record(chain, index, context))
        for name in _unsavable(layer, record.get("cells", {}), chain, context):
            del record["cells"][name]
        for name in _unsavable(layer, record["own"], chain, context):
            left_out.append(((index, name), record["own"].pop(name)))
            record["kept"].append(name)
    saved = records, _generators(left_out, chain)
    return layer_records.write(saved, chain, context, Attachments())[0]


@contextlib.contextmanager
def recording(replay: Any, call: Call) -> Iterator[None]:
    """Around a call that may change the env, which its Replay, if any, must then make again."""
    if replay is None or (episode := replay._episode) is None:
        yield
        return
    step = len(episode.actions)
    data = _dumps(call, Chain(replay.env), replay.context)
    try:
        yield
    finally:
        if replay._episode is episode and data is not None and len(episode.actions) == step:
            episode.calls.setdefault(step, []).append(data)
        elif replay._episode is episode:
            replay._episode, replay._fault = None, "a call that cannot be made again has changed it"


def _scalars(chain: Chain) -> dict[Path, Any]:
    return {
        (index, name): each
        for index, layer in enumerate(chain.layers)
        if registry.entry_of(type(layer)) is None
        for name, each in objects.attributes(layer).items()
        if type(each) in objects.ATOMS
        and each is not None
        and name not in chain.unsaved[index]
        and not _is_handle(name, each, layer)
    }


def _objects(chain: Chain, context: SnapshotContext) -> dict[Path, bytes]:
    """Pickles of the attributes that are not scalars, but for those of a simulator's env, which
    may hold its handles."""
    found = {
        (index, name): _dumps(each, chain, context)
        for index, layer in enumerate(chain.layers)
        if registry.entry_of(type(layer)) is None and simulator_used_by(type(layer)) is None
        for name, each in layer_records.record(chain, index, context)["own"].items()
        if type(each) not in objects.ATOMS
        and type(each) not in _GENERATORS
        and not name.endswith("_space")
    }
    return {path: data for path, data in found.items() if data is not None}


def add_to_record(replay: Any, record: layer_records.Record) -> None:
    """Adds the episode, and the env's present attributes, which outer wrappers may have set."""
    if replay._fault is not None:
        raise BadValue(
            f"ringstep.Replay cannot play this episode again, since {replay._fault}; "
            "reset the env first"
        )
    for name in "_episode", "_context", "_fault":
        record["own"].pop(name, None)
    record["kept"].append("_context")
    if replay._episode is None:  # It has not been reset yet.
        record["replay"] = {"before": _all_that_can_be_saved(replay.env, replay.context)}
        return
    chain = Chain(replay.env)
    starts: list[tuple[Path, Any]] = [((index,), each) for index, each in enumerate(chain.layers)]
    now = _scalars(chain) | _generators(starts, chain)
    record["replay"] = {
        "episode": dict(vars(replay._episode)),
        "now": now,
        "objects": _objects(chain, replay.context),
    }


def _assign(chain: Chain, values: dict[Path, Any]) -> None:
    for path, value in values.items():
        if (owner := paths.Locator(chain.layers).follow(path[:-1])) is not objects.MISSING:
            objects.set_attributes(owner, objects.attributes(owner) | {path[-1]: value})


class Replayer:
    """Making one changes nothing. `run` then takes the env to the end of the saved episode."""

    def __init__(self, replay: Any, state: dict[str, Any], cls: type[Reader]) -> None:
        self._replay, self._env, self._context = replay, replay.env, replay.context
        self._state = state
        self._saved = Episode(**state["episode"]) if "episode" in state else None
        self._chain = Chain(self._env, version=cls.version)
        self._reader = cls(self._chain.layers, self._context, RestoreOptions())
        before = state["before"] if self._saved is None else self._saved.before
        self._records, self._generators = self._reader.loads(before)
        layer_records.prepare(self._chain, self._records, self._reader)

    def _rewind(self) -> None:
        chain, context = self._chain, self._context
        _renew_world(chain.layers[-1])
        for index, record in enumerate(self._records):
            if record["kept"] is not None:  # The reset needs the env's own handles, to free them.
                own = layer_records.record(chain, index, context)["own"]
                record["kept"] += _unsavable(chain.layers[index], own, chain, context)
        self._reader.commit()
        _assign(chain, self._generators)

    def _loaded(self, data: bytes) -> Any:
        reader = Reader(self._chain.layers, self._context, RestoreOptions())
        value = reader.loads(data)
        reader.commit()
        return value

    def run(
        self, repeat_call: Callable[[Call], object], begin_operation: Callable[[], object]
    ) -> Episode | None:
        """Returns what the Replay is to go on recording."""
        env, saved, chain = self._env, self._saved, self._chain
        self._replay._episode, self._replay._fault = None, "its restore has failed"
        self._rewind()
        if saved is None:
            return None
        # A later snapshot will have the present version of the format, and so must its `before`.
        is_old = self._reader.version < Reader.version
        before = _all_that_can_be_saved(env, self._context) if is_old else saved.before
        episode = Episode(before, saved.seed, saved.options, saved.global_generators, saved.calls)
        if generators.of_worker is not None and saved.global_generators is not None:
            generators.of_worker.load(saved.global_generators)
        episode.reset(env)
        for step in range(len(saved.actions) + 1):
            begin_operation()
            for data in saved.calls.get(step, ()):
                with contextlib.suppress(Exception):  # It may have raised the first time too.
                    repeat_call(self._loaded(data))
            if (state := saved.draws.get(step)) is not None:
                env.unwrapped.np_random.bit_generator.state = state
            if step < len(saved.actions):
                episode.step(env, saved.actions[step])
        self._require_same(episode, saved)
        _assign(chain, self._state["now"])
        if "objects" in self._state:  # Version 1 lacks them.
            replayed, wanted = _objects(chain, self._context), self._state["objects"]
            changed = [path for path, data in wanted.items() if replayed.get(path) != data]
            _assign(chain, {path: self._loaded(wanted[path]) for path in changed})
        return episode

    def _require_same(self, episode: Episode, saved: Episode) -> None:
        chain = self._chain
        other_handles = any(
            _may_be_handle(each, chain.layers[path[0]]) and self._state["now"].get(path) != each
            for path, each in _scalars(chain).items()
        )
        is_same = episode.outcome == saved.outcome and episode.generator == saved.generator
        if other_handles or not is_same:
            raise BadValue(
                f"ringstep.Replay played the episode's {len(episode.actions)} actions again, and "
                f"{type(chain.layers[-1]).__name__} gave other results. It depends on something "
                "else, such as a clock, an earlier episode or a change from outside; "
                "use ringstep.register_state. The env now needs a reset."
            )
