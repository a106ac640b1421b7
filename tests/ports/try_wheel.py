"""Tries an installed wheel, with no compiler: the README's example, and all that it carries.

It runs outside the checkout, and takes the README's path if that is not in the current directory.
"""

import ctypes
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import ringstep

package = Path(ringstep.__file__).parent
assert not (package / "__init__.py").is_symlink(), f"{package} is a build tree"
assert (package / "_core.pyi").is_file()

readme = Path(sys.argv[1] if len(sys.argv) > 1 else "README.md").read_text(encoding="utf-8")
with tempfile.TemporaryDirectory() as folder:
    script = Path(folder, "example.py")
    script.write_text(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1], encoding="utf-8")
    printed = subprocess.check_output([sys.executable, script], text=True, timeout=600)
assert re.fullmatch(r"[1-9]\d+ episodes\n", printed), printed

headers = sorted(path.name for path in Path(ringstep.get_include(), "ringstep").iterdir())
assert headers == ["env.h", "plugin.hpp", "ringstep.h"], headers

library, pool = ctypes.CDLL(ringstep.get_library()), ctypes.c_void_p()
assert library.ringstep_pool_open(b"ringstep/Pendulum-v1", 2, None, ctypes.byref(pool)) == 0
library.ringstep_pool_free(pool)

built_in = sorted(path.stem for path in (package / "lib/ringstep").glob("*-v?.*"))
assert len(built_in) == 12, built_in
results = []
for simd in ("auto", "portable"):
    with ringstep.make_vec("ringstep/CartPole-v1", 64, simd=simd) as envs:
        envs.reset(seed=0)
        results.append([envs.step(np.arange(64) % 2)[0].copy() for _ in range(50)])
assert np.array_equal(*results)
print(f"Python {sys.version.split()[0]} on {sys.platform}: {printed.strip()}")
