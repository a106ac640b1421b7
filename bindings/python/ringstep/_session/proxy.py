"""`envs.envs[i]`: an env in its worker, as if it were here."""

from collections.abc import Sequence
from typing import Any

from ringstep._core import Verb
from ringstep._errors import BadValue
from ringstep._pool.options import env_id_list
from ringstep._pool.pool import Pool


def refuse_stepping(name: str) -> None:
    if name in ("reset", "step", "close"):
        raise BadValue(f"calling {name} on an env would bypass its pool; use the pool's own {name}")


class EnvProxy:
    """Reads, writes and calls through to an env. What it reads is a copy: assign to change it."""

    __slots__ = ("_ringstep_place",)
    _ringstep_place: tuple[Pool, int, tuple[str, ...]]

    def __init__(self, pool: Pool, env: int, path: tuple[str, ...] = ()) -> None:
        object.__setattr__(self, "_ringstep_place", (pool, env, path))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "_ringstep_place":
            raise AttributeError(name)
        pool, env, path = self._ringstep_place
        [(kind, value)] = pool.call(Verb.PEEK, (*path, name), env_ids=[env])
        if kind == "env":
            return EnvProxy(pool, env, (*path, name))
        label = ".".join((f"envs[{env}]", *path, name))
        if kind == "value":
            pool.copies.add(label, value)
            return value

        def method(*args: Any, **kwargs: Any) -> Any:
            refuse_stepping(name)
            [result] = pool.call(Verb.INVOKE, (*path, name), args, kwargs, env_ids=[env])
            if name == "get_wrapper_attr":
                pool.copies.add(f"the result of {label}", result)
            return result

        return method

    def __setattr__(self, name: str, value: Any) -> None:
        pool, env, path = self._ringstep_place
        pool.copies.forget_attribute(env, name)
        pool.set(name, [value], [env], path)

    def __repr__(self) -> str:
        _, env, path = self._ringstep_place
        return f"<proxy of {'.'.join((f'envs[{env}]', *path))}>"


class EnvProxies(Sequence[Any]):
    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    def __len__(self) -> int:
        return self._pool.num_envs

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [EnvProxy(self._pool, env) for env in range(len(self))[index]]
        return EnvProxy(self._pool, env_id_list([index], len(self), negative=True)[0])
