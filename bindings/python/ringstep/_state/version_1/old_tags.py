"""The tags that version 1 has and later versions do not write. See frozen.py."""

import functools
import importlib
from typing import Any

from ringstep._codec.objects import lineage
from ringstep._state import reader
from ringstep._state.definitions import Found
from ringstep._state.libraries import atari_state, mujoco_state, pandas_state
from ringstep._state.version_1 import mujoco_memory
from ringstep._state.version_1.bytecode_names import CodeName, find_code

_FRAME = "pandas", "NDFrame"


class Reader(reader.Reader):
    version = 1

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._find_code = functools.cache(functools.partial(find_code, layers=self.layers))

    def search_code(self, name: tuple[Any, ...]) -> Found | None:
        return self._find_code(CodeName(*name))

    def unpickle(self, data: bytes) -> tuple[Any, Any]:
        """Version 1 does not say which frames were lazy copies, so each must copy to write."""
        obj, memo = super().unpickle(data)
        frames = [each for each in memo.copy().values() if _FRAME in lineage(type(each))]
        for frame in frames if len(frames) > 1 else ():
            pandas_state.copy_before_writing(frame)
        return obj, memo

    def _mujoco_view(self, owner: Any, offset: int, *layout: Any) -> Any:
        memory, offset = mujoco_memory.region_at(owner, offset)
        return self.array(mujoco_state.as_array(memory, owner), offset, *layout)

    def _fill_simulator(self, obj: Any, tag: str, state: Any, models_state: Any) -> None:
        if tag == "atari":
            return self.load_later(obj, atari_state.prepare, state)
        self.load_later(obj, mujoco_memory.prepare, state)
        if models_state:
            self.load_later(obj, lambda data: mujoco_memory.prepare(data.model, models_state))

    makers = reader.Reader.makers | {
        "mujoco view": _mujoco_view,
        "tensor": lambda _, array: importlib.import_module("torch").from_numpy(array),
    }
    fillers = reader.Reader.fillers | {"simulator": _fill_simulator}
