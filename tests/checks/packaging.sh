#!/usr/bin/env bash
# Each way to install ringstep gives something that runs outside the checkout. Arguments choose among
# the checks at the end of this file.
set -euo pipefail
root=$PWD
work=$(mktemp -d)
# Beside build/ and with its settings, so that ccache has nearly every object already.
build=$(mktemp -d "$root/build-check.XXXXXX")
trap 'rm -rf "$work" "$build"' EXIT
setting() { sed -n "s/^$1:[A-Z]*=//p" build/CMakeCache.txt; }
export CC=$(setting CMAKE_C_COMPILER) CXX=$(setting CMAKE_CXX_COMPILER) CMAKE_GENERATOR=Ninja
export CMAKE_CXX_COMPILER_LAUNCHER=$(setting CMAKE_CXX_COMPILER_LAUNCHER)
export CMAKE_ARGS="-DRINGSTEP_FETCH=OFF -DRINGSTEP_WERROR=$(setting RINGSTEP_WERROR)"
unset PYTHONPATH RINGSTEP_RUNTIME_DIR
cp -r examples/native "$work/examples"
returns='returns: -5 -4 -3 -2'

fail() { echo "packaging: $*" >&2; exit 1; }
quietly() { "$@" >"$work/log" 2>&1 || { cat "$work/log" >&2; fail "failed: $*"; }; }
prints() { quietly "${@:2}"; grep -qxF -- "$1" "$work/log" || fail "$2 printed: $(cat "$work/log")"; }
configure() { cmake -S "$root" -B "$build" $CMAKE_ARGS "$@"; }
refused() {
  ! configure "${@:2}" >"$work/log" 2>&1 || fail "it configured with ${*:2}"
  tr -s ' \n' ' ' <"$work/log" | grep -qE "$1" || fail "\"$1\" is not in: $(cat "$work/log")"
}

dependencies() {
  local boost eigen queue
  boost=-DRINGSTEP_boost_INCLUDE_DIR=$(setting RINGSTEP_boost_INCLUDE_DIR)
  eigen=-DRINGSTEP_eigen_INCLUDE_DIR=$(setting RINGSTEP_eigen_INCLUDE_DIR)
  queue=$(setting RINGSTEP_concurrentqueue_INCLUDE_DIR)
  refused 'GTest is not installed .* apt-get install libgtest-dev' -DCMAKE_DISABLE_FIND_PACKAGE_GTest=ON
  # From here on it sees no header that it is not shown.
  refused 'boost is not installed .* apt-get install libboost-dev' -U 'RINGSTEP_*_INCLUDE_DIR' \
    -DCMAKE_FIND_ROOT_PATH="$work/nothing" -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY \
    -DRINGSTEP_TESTS=OFF -DRINGSTEP_BENCHMARKS=OFF
  refused 'eigen is not installed .* apt-get install libeigen3-dev' "$boost"
  local fetch=("$boost" "$eigen" -DRINGSTEP_FETCH=ON -DRINGSTEP_concurrentqueue_URL="file://$work/q.tar")
  refused 'not downloaded .* apt-get install libconcurrentqueue-dev' "${fetch[@]}"
  tar -cf "$work/q.tar" -C "$queue/.." "$(basename "$queue")"
  refused 'SHA256 hash of .* does not match' "${fetch[@]}"
  quietly configure "${fetch[@]}" -DRINGSTEP_concurrentqueue_SHA256="$(sha256sum <"$work/q.tar" | cut -c-64)"
  grep -qF _deps/ringstep_concurrentqueue-src "$build/compile_commands.json" || fail "the archive is unused"
}

cmake_install() {
  quietly configure -DCMAKE_DISABLE_FIND_PACKAGE_{Python,Python3}=ON
  quietly configure -DRINGSTEP_TESTS=OFF -DRINGSTEP_BENCHMARKS=OFF
  quietly cmake --build "$build"
  quietly cmake --install "$build" --prefix "$work/first"
  rm -rf "$build"
  mv "$work/first" "$work/prefix"
  cd "$work"
  [ -z "$(find prefix/include -name pool_core.hpp -o -name layout.hpp)" ] || fail "private headers were installed"

  quietly cmake -S examples -B outside -DCMAKE_PREFIX_PATH="$work/prefix"
  quietly cmake --build outside
  prints "$returns" outside/example_caller outside/libcorridor.so
  prints "$returns" outside/example_tour outside/libcorridor.so

  export PKG_CONFIG_PATH=$work/prefix/lib/pkgconfig
  quietly "$CC" -std=c99 examples/caller.c $(pkg-config --cflags --libs ringstep) -o caller
  prints "$returns" env LD_LIBRARY_PATH="$(pkg-config --variable=libdir ringstep)" \
    ./caller outside/libcorridor.so
}

# Takes an interpreter, and the directory that its ringstep must come from.
use_package() {
  rm -rf "$build"
  cd "$work"
  "$1" "$root/tests/checks/use_package.py" "$2"
}

# With a generator that has several configurations, as pip's default on Windows has.
pip_install() {
  export CMAKE_GENERATOR="Ninja Multi-Config"
  quietly pip install . --no-build-isolation --no-deps --config-settings=build-dir="$build" --target "$work/direct"
  PYTHONPATH=$work/direct use_package python "$work/direct"
}

wheel() {
  quietly pip wheel . --no-build-isolation --no-deps --config-settings=build-dir="$build" --wheel-dir "$work"
  quietly pip install --no-deps --target "$work/unpacked" "$work"/ringstep-*.whl
  PYTHONPATH=$work/unpacked use_package python "$work/unpacked"

  # As docs/c-api.md has it.
  local include
  include=$(PYTHONPATH=$work/unpacked python -c 'import ringstep; print(ringstep.get_include())')
  quietly cmake -S examples -B with-wheel -DCMAKE_PREFIX_PATH="$include/.."
  quietly cmake --build with-wheel
  prints "$returns" with-wheel/example_caller with-wheel/libcorridor.so
}

# As a user would: the last commit, into a new environment, with only what pyproject.toml asks for.
git_url() {
  python -m venv --without-pip "$work/venv"
  [ -z "${CCACHE_BASEDIR:-}" ] || export CCACHE_BASEDIR=$work
  TMPDIR=$work quietly pip --python "$work/venv/bin/python" install --no-compile \
    --config-settings=build-dir=build "git+file://$root"
  use_package "$work/venv/bin/python" "$work/venv"
}

[ $# -gt 0 ] || set -- dependencies cmake_install pip_install wheel git_url
for check in "$@"; do
  SECONDS=0
  rm -rf "$build"
  ("$check")
  echo "$check: passed in $SECONDS s"
done
