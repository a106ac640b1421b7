"""Uses all that an installed package carries; packaging.sh runs it beside the examples."""

import os
import subprocess
import sys
from pathlib import Path

import ringstep

package = Path(ringstep.__file__).parent
assert package.is_relative_to(sys.argv[1]), package
library = Path(ringstep.get_library())
assert sorted(path.name for path in library.parent.iterdir()) == ["cmake", library.name, "ringstep"]
assert not list(package.rglob("*.a"))
assert sorted(os.listdir(Path(ringstep.get_include(), "ringstep"))) == [
    "env.h",
    "plugin.hpp",
    "ringstep.h",
]

for env in ("CartPole-v1", "ringstep/CartPole-v1"):
    with ringstep.make_vec(env, 2, num_workers=1) as envs:
        envs.reset(seed=0)
        assert envs.step([0, 1])[1].tolist() == [1, 1]
        worker = Path(f"/proc/{envs.worker_pids[0]}/exe").resolve()
assert worker.is_relative_to(package.resolve()), worker

cc = ["cc", f"-I{ringstep.get_include()}"]
subprocess.check_call([*cc, "-shared", "-fPIC", "examples/corridor.c", "-o", "libcorridor.so"])
subprocess.check_call([*cc, "examples/caller.c", library, f"-Wl,-rpath,{library.parent}"])
assert subprocess.check_output("./a.out", text=True) == "returns: -5 -4 -3 -2\n"
