"""A Ray cluster on this machine that can reach nothing else, for benchmarks and tests.

Ray's defaults probe outside addresses, so it runs in a network namespace that has only loopback.
As a script, this runs Python there, with the arguments given.
"""

import contextlib
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import psutil

_MARK = "RINGSTEP_ON_LOOPBACK"


def run_isolated(arguments: list[str]) -> int:
    """Runs Python in a new namespace. If none can be made, it fails without running anything."""
    # Without -r for root, who would lose the use of other users' files.
    unshare = ["unshare", "-n" if os.geteuid() == 0 else "-rn"]
    shell = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    # Under /tmp, since Ray keeps sockets there, whose paths must be short.
    with tempfile.TemporaryDirectory(prefix="r", dir="/tmp", ignore_cleanup_errors=True) as files:
        environment = {name: text for name, text in os.environ.items() if name[:4] != "RAY_"} | {
            _MARK: "1",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_TMPDIR": files,
            "RAY_AUTH_TOKEN": secrets.token_hex(),  # or Ray writes one to the home directory
        }
        return subprocess.call([*unshare, *shell, sys.executable, *arguments], env=environment)


def is_isolated() -> bool:
    interfaces = [name for name, state in psutil.net_if_stats().items() if state.isup]
    return _MARK in os.environ and interfaces == ["lo"]


def require_isolation() -> None:
    if not is_isolated():
        raise RuntimeError(f"Ray must have only loopback: run this through {__file__}")


def isolate_this_script() -> None:
    if _MARK not in os.environ:
        sys.exit(run_isolated(sys.orig_argv[1:]))
    require_isolation()


@contextlib.contextmanager
def cluster(nodes: int, **system_config: Any) -> Iterator[Any]:
    """Starts nodes of one CPU each, and connects to the first."""
    require_isolation()
    import ray
    from ray.cluster_utils import Cluster

    started = Cluster()
    try:
        started.add_node(include_dashboard=False, _system_config=system_config)
        for _ in range(nodes - 1):
            started.add_node()
        ray.init(started.address, log_to_driver=False)
        yield started
    finally:
        ray.shutdown()
        started.shutdown()


if __name__ == "__main__":
    sys.exit(run_isolated(sys.argv[1:]))
