"""The tags that version 1 has and later versions do not write. See frozen.py."""

import functools
import importlib
from typing import Any

from ringstep._state import reader
from ringstep._state.definitions import Found
from ringstep._state.libraries import atari_state, pandas_state
from ringstep._state.version_1 import mujoco_memory
from ringstep._state.version_1.bytecode_names import CodeName, find_code


class Reader(reader.Reader):
    version = 1

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._codes: dict[tuple[Any, ...], Found] = {}

    def find_code(self, name: tuple[Any, ...]) -> Found:
        if name not in self._codes:
            self._codes[name] = find_code(CodeName(*name), self.layers)
        return self._codes[name]

    def unpickle(self, data: bytes) -> tuple[Any, Any]:
        """Version 1 does not say which frames were lazy copies, so each must copy to write."""
        obj, memo = super().unpickle(data)
        frames = [each for each in memo.copy().values() if pandas_state.is_frame(type(each))]
        for frame in frames if len(frames) > 1 else ():
            pandas_state.copy_before_writing(frame)
        return obj, memo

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
