"""A virtual environment for each peer whose packages cannot stand beside the main one's."""

import functools
import importlib.metadata
import site
import subprocess
import sys
from dataclasses import dataclass

from reporting.results import ROOT


@dataclass(frozen=True)
class _Peer:
    version: str
    needs_newer_python: bool


_PEERS = {
    "envpool": _Peer("1.2.7", True),  # 1.2.9 asks for assets that are not published.
    "gymnax": _Peer("1.1.0", True),
    # `pufferlib` itself downloads from GitHub while it builds.
    "pufferlib-core": _Peer("3.0.23", False),
}
_NEWER_PYTHON = ROOT / "build-tools" / "linux-3.12" / "bin" / "python"  # from ./dev bench


def version_of(package: str) -> str:
    return _PEERS[package].version if package in _PEERS else importlib.metadata.version(package)


@functools.cache
def python_for(package: str | None) -> str:
    """An interpreter that has the package, which it installs if need be."""
    if package not in _PEERS:
        return sys.executable
    peer, home = _PEERS[package], ROOT / f".venv-peers-{package}"
    python, stamp = str(home / "bin" / "python"), home / "installed"
    base = str(_NEWER_PYTHON) if peer.needs_newer_python else sys.executable
    wanted = f"{package}=={peer.version}"
    if stamp.exists() and stamp.read_text() == f"{base} {wanted}":
        return python
    print(f"Installing in {home.name}: {wanted}", file=sys.stderr)
    subprocess.run([base, "-m", "venv", "--clear", home], check=True)
    install = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", wanted]
    if not peer.needs_newer_python:
        # It steps Python envs, so it gets the main environment's Gymnasium. Its own requirements
        # would replace PyTorch with gigabytes that its vectorizer never uses.
        [packages] = home.glob("lib/python*/site-packages")
        (packages / "main.pth").write_text("\n".join(site.getsitepackages()))
        install.append("--no-deps")
    subprocess.run(install, check=True)
    stamp.write_text(f"{base} {wanted}")
    return python
