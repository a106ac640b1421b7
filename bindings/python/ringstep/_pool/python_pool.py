"""A pool of Gymnasium envs."""

import functools
import subprocess
import sys
from collections.abc import Sequence

from ringstep import _core
from ringstep._pool.factories import EnvFactory, Factories
from ringstep._pool.hooks import CallerHooks
from ringstep._pool.options import PoolOptions
from ringstep._pool.pool import Pool
from ringstep._pool.site import HERE, Site
from ringstep._worker.envs import PythonEnvs

_BOOTSTRAP = (
    "import sys; sys.path[:] = sys.argv[1:]; from ringstep._worker.process import main; main()"
)


def _program(local: bool) -> _core.Program:
    flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    command = [sys.executable, *flags, "-c", _BOOTSTRAP, *map(str, sys.path)]
    return _core.Program.python(command, functools.partial(PythonEnvs, local, may_exit=False))


class PythonPool(Pool):
    def __init__(
        self, env_fns: Sequence[EnvFactory], options: PoolOptions, for_sb3: bool, site: Site = HERE
    ) -> None:
        self.num_envs = len(env_fns)
        local = options.num_workers == 0 and site.is_local
        settings = {"opaque_info": options.opaque_info, "for_sb3": for_sb3}
        factories = Factories(env_fns, local, settings)
        hooks = CallerHooks(self, factories.known)
        hooks.sent |= factories.sent

        def config(first: int, count: int) -> bytes:
            return _core.encode(factories.config(first, count), hooks)

        self._open(site, functools.partial(_program, local), config, hooks, options)
        with self.close_on_error():
            [described] = self.call(_core.Verb.DESCRIBE, env_ids=[0])
        self.observation_space, self.action_space, self.metadata, self.render_mode = described
