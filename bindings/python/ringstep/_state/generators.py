"""Gives each env its own state of the global generators, which _core.GlobalGenerators swaps in."""

import contextlib
import functools
import importlib
import os
import random
import sys
import traceback
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import numpy as np

from ringstep import _core
from ringstep._codec import digests
from ringstep._errors import BadType, BadValue
from ringstep._state import generator_layouts
from ringstep._system import global_generators

Kind = _core.GlobalGenerators.Kind
_MODULES = dict(zip((Kind.RANDOM, Kind.NUMPY, Kind.TORCH), global_generators.SEEDERS, strict=True))

Saved = tuple[int | None, dict[str, Any], int]
"""The seed of the generators that the env has not used; the others' states, by module; and how
many envs drew from those."""

of_worker: "Generators | None" = None


def _outermost_import() -> FrameType | None:
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    return next((each for each in frames[::-1] if each.f_code.co_name == "_find_and_load"), None)


def _on_return(frame: FrameType, then: Callable[[], None]) -> None:
    earlier = sys.getprofile()

    def profile(current: FrameType, event: str, argument: Any) -> None:
        if current is frame and event == "return":
            sys.setprofile(earlier)
            then()

    sys.setprofile(profile)


class Generators:
    """For the envs of one worker. Make it before their modules are imported.

    `local`: they run in the caller. `forked`: their modules may have bound the functions of
    `random` already. `inherits`: the worker's only env goes on from the process's states.
    """

    def __init__(
        self, count: int, local: bool, seeds_globals: bool, forked: bool, inherits: bool
    ) -> None:
        self.core = _core.GlobalGenerators(count, local, seeds_globals)
        self._count, self._local, self._inherits = count, local, inherits and not local
        self._kinds: list[Kind] = []
        self._building: tuple[int, int] | None = None  # the arguments of `building`
        self._was_seeded = self._factory_has_seeded = False
        self._seeded: dict[Kind, Any] = {}  # the states that an import or the initializer has set
        self._seeders: list[tuple[Any, str, Any]] | None = None if local else []
        traps = count > 1 and not local and not forked
        self._add(Kind.RANDOM, generator_layouts.of_random(), traps)
        self._numpy = generator_layouts.of_numpy()
        if self._numpy is not None:
            self._add(Kind.NUMPY, self._numpy, traps)
        if traps:
            self._trap()
        self._add_torch()
        if not local:
            global of_worker
            of_worker = self

    def _add(self, kind: Kind, layout: generator_layouts.Layout, trapped: bool) -> None:
        self.core.add(kind, layout, trapped)
        self._kinds.append(kind)
        if self._seeders is not None:
            self._watch_seeding(kind, self._seeders)

    def _add_torch(self) -> None:
        if Kind.TORCH not in self._kinds and hasattr(sys.modules.get("torch"), "manual_seed"):
            self._add(Kind.TORCH, generator_layouts.of_torch(), False)

    @contextlib.contextmanager
    def importing_torch(self, name: str) -> Iterator[None]:
        """Put it around a worker's import of PyTorch, which an env may do just before it draws."""
        yield
        self._add_torch()

    def _trap(self) -> None:
        """Makes `random` and NumPy report an env's first draw, so that others need no swap."""
        # Every other function of `random` draws through these two.
        for name in "random", "getrandbits":
            trapped = self.core.trap(getattr(random, name))
            setattr(random, name, trapped)
            setattr(global_generators.named("random"), name, trapped)
        if self._numpy is not None:
            np.random.mtrand.set_bit_generator(self._numpy.owner)
        random.getstate = self._reading(Kind.RANDOM, random.getstate)
        np.random.get_state = self._reading(Kind.NUMPY, np.random.get_state)

    def _reading(self, kind: Kind, read: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(read)
        def trapped(*args: Any, **kwargs: Any) -> Any:
            self.core.before_draw(kind)
            return read(*args, **kwargs)

        return trapped

    def _watch_seeding(self, kind: Kind, seeders: list[tuple[Any, str, Any]]) -> None:
        """Wraps the seeding function while envs are built, to tell seeding from drawing."""
        module, name = sys.modules[_MODULES[kind]], global_generators.SEEDERS[_MODULES[kind]]
        seed = getattr(module, name)

        @functools.wraps(seed)
        def noting(*args: Any, **kwargs: Any) -> Any:
            if self._seeders is None or all(each is None for each in (*args, *kwargs.values())):
                return seed(*args, **kwargs)
            if self._building and not self._inherits and (frame := _outermost_import()):
                self._leave_until_return_of(frame, *self._building)
            result = seed(*args, **kwargs)
            if self._building is None:
                self._seeded[kind] = global_generators.get_state(_MODULES[kind])
            else:
                self.core.take(kind)  # The state may be the process's own, from the same seed.
                self.core.keep_seed(kind)
                self._factory_has_seeded = True
            return result

        seeders.append((module, name, seed))
        setattr(module, name, noting)

    def _leave_until_return_of(self, frame: FrameType, index: int, number: int) -> None:
        """A seed that is set during an import is the process's, not that of the env being built."""

        def come_back() -> None:
            self._building = index, number
            self.core.enter(index)
            if not self._factory_has_seeded:
                self._seed_env(number)

        self._building = None
        self.core.leave()
        _on_return(frame, come_back)

    def _seed_env(self, number: int) -> None:
        base = repr(self._seeded).encode() if self._seeded else os.urandom(16)
        digest = digests.of_bytes(base, str(number).encode())
        self.core.set_seed(int.from_bytes(digest[:8], "little"))

    @contextlib.contextmanager
    def building(self, index: int, number: int) -> Iterator[None]:
        """Around an env's factory. `number` is the env's in the pool."""
        states = self._states(~0) if self._inherits else {}
        self.core.enter(index)
        self._seed_env(number)
        self._take(states)
        self._building, self._factory_has_seeded = (index, number), False
        try:
            yield
        finally:
            self._building = None
        self._add_torch()
        if index == self._count - 1:
            for module, name, seed in self._seeders or ():
                if getattr(getattr(module, name), "__wrapped__", None) is seed:
                    setattr(module, name, seed)
            self._seeders = None

    def seed_all_once(self, seed: int) -> None:
        """A new worker's first seed seeds all its envs, since calls may come before resets."""
        if not self._was_seeded:
            self._was_seeded = True
            for index in range(self._count):
                self.core.enter(index)
                self.core.on_seeded_reset((seed + index) % 2**64)
        self.core.leave()

    def _take(self, states: dict[str, Any]) -> None:
        """Makes these states, by module, the entered env's own."""
        for kind, module in _MODULES.items():
            if module in states:
                self.core.take(kind)
                global_generators.set_state(module, states[module])

    def _states(self, bits: int) -> dict[str, Any]:
        """By module. `bits` has a bit for each kind that is wanted."""
        modules = (_MODULES[kind] for kind in self._kinds if bits >> kind.value & 1)
        return {module: global_generators.get_state(module) for module in modules}

    def save(self) -> Saved:
        """Of the env that `core.enter` was last given."""
        used = self.core.used
        if self._local and not used:
            self._add_torch()
            return None, self._states(self.core.callers_used), self._count
        return self.core.seed, self._states(used) if used else {}, 1

    def require_savable(self) -> None:
        is_ours = self._numpy and self._numpy.owner is global_generators.named("numpy bits")
        if not is_ours and not self._local:
            raise BadType(
                "np.random has been given another bit generator, which a snapshot cannot hold; "
                "draw from a Generator that the env holds, such as self.np_random"
            )

    def check(self, saved: Saved) -> None:
        _, states, sharing = saved
        if states and sharing > 1 and not self._local:
            raise BadValue(
                f"the saved envs ran with num_workers=0, and took turns to draw from the global "
                f"generator of {', '.join(states)}; restore them with num_workers=0"
            )
        if "torch" in states:
            importlib.import_module("torch")
            self._add_torch()

    def load(self, saved: Saved) -> None:
        """Into the env that `core.enter` was last given."""
        seed, states, _ = saved
        if seed is not None or self._local:
            self.core.set_seed(seed or 0)
        if seed is not None and self._local:  # It goes on as in the worker that saved it.
            for kind in self._kinds:
                self.core.take(kind)
        if seed is not None or not self._local:
            return self._take(states)
        for module, state in states.items():
            global_generators.set_state(module, state)
