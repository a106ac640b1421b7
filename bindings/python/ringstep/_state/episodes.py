"""What Replay keeps of an episode, and how it plays the episode again."""

import copy
import dataclasses
import hashlib
import random
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ringstep._errors import BadValue
from ringstep._state import contents, objects, paths, process, registry
from ringstep._state.layers import Chain
from ringstep._state.names import Names
from ringstep._state.objects import ATOMS
from ringstep._state.paths import Path
from ringstep._state.reader import Reader

_HANDLE = re.compile(r"(?i:client|conn)|(^|_)[cu]?id$|[a-z]I[dD]$|Uid$")
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


@dataclasses.dataclass
class Episode:
    """Its fields are stored."""

    before: bytes  # all of the env's state before the reset that could be saved
    seed: int | None
    options: Any
    actions: list[Any] = dataclasses.field(default_factory=list)
    # Wrappers outside draw from the env's generator too. By step: its state after they have.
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
        digest = hashlib.sha256(self.outcome)
        for each in _leaves(results):
            digest.update(each)
        self.outcome = digest.digest()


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
    return type(value) is int and process.simulator_used_by(type(layer)) is not None


def _is_handle(name: str, value: Any, layer: Any) -> bool:
    return _HANDLE.search(name) is not None and _may_be_handle(value, layer)


def _unsaved(chain: Chain, index: int, own: dict[str, Any], known: Names) -> list[str]:
    found = []
    for name, value in own.items():
        if type(value) in ATOMS:
            if _is_handle(name, value, chain.layers[index]):
                found.append(name)
            continue
        try:
            contents.writer_for(chain, known).dumps(value)
        except Exception:
            found.append(name)
    return found


def _generators(starts: list[tuple[Path, Any]], chain: Chain) -> dict[Path, Any]:
    """Those that are attributes of the objects, at any depth."""
    shared = process.global_generators().values()
    return {
        (*path, name): each
        for path, owner in paths.walk(starts, skip=chain.layers)
        for name, each in objects.dict_of(owner).items()
        if type(each) in _GENERATORS and not any(each is other for other in shared)
    }


def begin(env: Any, known: Names, seed: int | None, options: Any) -> Episode:
    """Just before a reset."""
    chain = Chain(env)
    _renew_world(chain.layers[-1])
    records, unsaved = [], []
    for index in range(len(chain.layers)):
        records.append(record := contents.record(chain, index, known))
        for name in _unsaved(chain, index, record.get("cells", {}), known):
            del record["cells"][name]
        for name in _unsaved(chain, index, record["own"], known):
            unsaved.append(((index, name), record["own"].pop(name)))
            record["kept"].append(name)
    before = contents.writer_for(chain, known).dumps((records, _generators(unsaved, chain)))
    return Episode(before, seed, options)


def _scalars(chain: Chain) -> dict[Path, Any]:
    return {
        (index, name): each
        for index, layer in enumerate(chain.layers)
        if registry.entry_of(type(layer)) is None
        for name, each in objects.attributes(layer).items()
        if type(each) in ATOMS
        and each is not None
        and name not in chain.kept[index]
        and not _is_handle(name, each, layer)
    }


def save(env: Any, episode: Episode) -> dict[str, Any]:
    """With the env's scalars and generators as they are now, since others may have set them."""
    chain = Chain(env)
    starts: list[tuple[Path, Any]] = [((index,), each) for index, each in enumerate(chain.layers)]
    now = _scalars(chain) | _generators(starts, chain)
    return {"episode": dict(vars(episode)), "now": now}


def _assign(chain: Chain, values: dict[Path, Any]) -> None:
    for path, value in values.items():
        if (owner := paths.follow(chain.layers, path[:-1])) is not paths.MISSING:
            objects.set_attributes(owner, objects.attributes(owner) | {path[-1]: value})


class Rerun:
    """Making one changes nothing. `run` then takes the env to the end of the saved episode."""

    def __init__(self, env: Any, saved: dict[str, Any], known: Names) -> None:
        self._env, self._known = env, known
        self._saved, self._now = Episode(**saved["episode"]), saved["now"]
        self._chain = Chain(env)
        self._reader = Reader(self._chain.layers, known)
        self._records, self._generators = self._reader.loads(self._saved.before)
        self._loads = [
            contents.prepare(self._chain, index, record, self._reader, known)
            for index, record in enumerate(self._records)
        ]

    def _rewind(self) -> None:
        chain, known = self._chain, self._known
        _renew_world(chain.layers[-1])
        for index, record in enumerate(self._records):
            if record["kept"] is not None:  # The reset needs the env's own handles, to free them.
                own = contents.record(chain, index, known)["own"]
                record["kept"] += _unsaved(chain, index, own, known)
        for load in *self._loads, *self._reader.pending:
            load()
        _assign(chain, self._generators)

    def run(self) -> Episode:
        env, saved, chain = self._env, self._saved, self._chain
        self._rewind()
        episode = Episode(saved.before, saved.seed, saved.options)
        episode.reset(env)
        for step, action in enumerate(saved.actions):
            if (state := saved.draws.get(step)) is not None:
                env.unwrapped.np_random.bit_generator.state = state
            episode.step(env, action)
        other_handles = any(
            _may_be_handle(each, chain.layers[path[0]]) and self._now.get(path) != each
            for path, each in _scalars(chain).items()
        )
        if other_handles or (episode.outcome, episode.generator) != (
            saved.outcome,
            saved.generator,
        ):
            raise BadValue(
                f"ringstep.Replay played the episode's {len(episode.actions)} actions again, and "
                f"{type(chain.layers[-1]).__name__} gave other results. It depends on something "
                "else, such as a global generator, an earlier episode or a change from outside; "
                "use ringstep.register_state. The env now needs a reset."
            )
        _assign(chain, self._now)
        return episode
