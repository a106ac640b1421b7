"""The tags that version 1 has and later versions do not write. They are frozen: see frozen.py."""

import functools
import importlib
from typing import Any

from ringstep._state import reader
from ringstep._state.definitions import Found
from ringstep._state.libraries import atari_state, pandas_state
from ringstep._state.version_1 import bytecode_names, mujoco_memory


class Reader(reader.Reader):
    def find_code(self, name: tuple[Any, ...]) -> Found:
        if name not in self._codes:
            self._codes[name] = bytecode_names.find_code(
                bytecode_names.CodeName(*name), self.layers
            )
        return self._codes[name]

    @functools.cached_property
    def _codes(self) -> dict[tuple[Any, ...], Found]:
        return {}

    def after_loading(self, unpickler: Any) -> None:
        """It does not say which frames were lazy copies, so each must copy before it writes."""
        frames = [
            each for each in unpickler.memo.copy().values() if pandas_state.is_frame(type(each))
        ]
        for frame in frames if len(frames) > 1 else ():
            pandas_state.copy_before_writing(frame)

    def _mujoco_view(self, owner: Any, offset: int, *layout: Any) -> Any:
        return self.array(*mujoco_memory.memory_at(owner, offset), *layout)

    def _fill_simulator(self, obj: Any, tag: str, state: Any, models_state: Any) -> None:
        if tag == "atari":
            return atari_state.prepare(self, obj, state)
        for each, saved in [(obj, state), *([(obj.model, models_state)] if models_state else [])]:
            with self.naming(obj):
                mujoco_memory.check(each, saved)
            self.pending.append(functools.partial(mujoco_memory.load, each, saved))

    makers = reader.Reader.makers | {
        "mujoco view": _mujoco_view,
        "tensor": lambda _, array: importlib.import_module("torch").from_numpy(array),
    }
    fillers = reader.Reader.fillers | {"simulator": _fill_simulator}
