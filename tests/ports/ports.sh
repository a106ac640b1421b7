# The tests for other systems, which ./dev sources. With --short each runs its form for CI.
# inapplicable.toml lists the tests that each leaves out, with the reasons.
wine_python=3.12
short_targets="shm_test _core ringstep_c ringstep-worker ringstep_envs ringstep_faulty_env corridor"

# configure_port NAME CMAKE_ARGUMENT..., for `generator` or Ninja.
configure_port() {
  [ -e "build-$1/build.ninja" ] ||
    cmake -S . -B "build-$1" -G "${generator:-Ninja}" --log-level=WARNING -Wno-deprecated \
      -DRINGSTEP_BENCHMARKS=OFF -DRINGSTEP_WERROR="${CI:-OFF}" -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
      -DCMAKE_GTEST_DISCOVER_TESTS_DISCOVERY_MODE=PRE_TEST "${@:2}" >/dev/null
}

# The same, and it builds `targets` or all.
build_port() {
  say "Building for $1"
  configure_port "$@"
  # shellcheck disable=SC2086
  cmake --build "build-$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
    --target ${targets:-all} -- --quiet
}

# cpp_tests NAME [--short]
cpp_tests() {
  build >/dev/null 2>&1 || build # The Linux build has the list of all tests.
  say "C++ tests for $1"
  python tests/ports/cpp_tests.py "$@"
}

# python_tests NAME [--short] [PYTEST_ARGUMENT...], with the interpreter's command in `python`.
python_tests() {
  say "Python tests for $1"
  # Python under Wine cannot open every kind of stream, but it can open a pipe.
  PYTHONPATH='' "${python[@]}" -m pytest -q --numprocesses 2 --dist worksteal -p leave_out \
    -m "not trainers" --port "$@" </dev/null 2>&1 | cat
}

# This and set_up_posix build the port, and leave its interpreter's command in `python`.
set_up_windows() {
  local version=$wine_python arguments
  windows_compiler
  windows_python $version
  linux_python $version
  windows_packages $version --group windows
  start_wine
  mapfile -t arguments < <(windows_arguments $version)
  build_port windows "${arguments[@]}" -DRINGSTEP_PYTHON=ON \
    -DPython_EXECUTABLE="$tools/linux-$version/bin/python" -Dnanobind_DIR="$(python -m nanobind --cmake_dir)"
  windows_environment build-windows/venv
  python=(wine64 build-windows/venv/Scripts/python.exe)
}

set_up_posix() {
  build_port posix -DRINGSTEP_OS=posix -DRINGSTEP_PYTHON=ON -DPython_EXECUTABLE="$venv/bin/python"

  # An interpreter of its own, so that no process that a test starts can import the Linux build.
  local own=build-posix/venv
  [ -e $own ] || python -m venv --without-pip $own
  printf '%s\n' "$PWD/build-posix/python" "$PWD/tests/ports" "$venv"/lib/python3*/site-packages \
    >"$(echo $own/lib/python3*/site-packages)/ringstep.pth"
  python=("$PWD/$own/bin/python")
}

# windows_environment DIRECTORY: a virtual one, whose python.exe is a launcher, as most users' is.
windows_environment() {
  [ -e "$1" ] || wine64 "$tools/windows-$wine_python/python.exe" -m venv --without-pip \
    --system-site-packages "$1" </dev/null 2>&1 | cat
  printf 'Z:%s\n' "$PWD/build-windows/python" "$PWD/tests/ports" >"$1/Lib/site-packages/ringstep.pth"
}

# TensorTrade is kept apart; see tests/python/support/running/tensortrade_environment.py.
heavy_windows_packages() {
  windows_packages $wine_python --group heavy-portable
  windows_environment build-windows/tensortrade
  local site=build-windows/tensortrade/Lib/site-packages
  windows_packages $wine_python --group tensortrade-imports
  windows_packages $wine_python --no-deps --group tensortrade
}

test_windows() {
  local targets=all
  [ "${1:-}" != --short ] || targets=$short_targets
  set_up_windows
  cpp_tests windows "$@"
  [ "${1:-}" = --short ] || heavy_windows_packages
  python_tests windows "$@"
}

test_posix() {
  [ "${1:-}" = --short ] || set_up test all ports
  set_up_posix
  cpp_tests posix
  PATH=${python%/*}:$PATH python_tests posix "$@"
}

bench_port() {
  "set_up_$1"
  PYTHONPATH='' "${python[@]}" bench/ports.py </dev/null 2>&1 | cat
}

# The wheel for this Python against the local build; a ratio above 1 is the wheel's loss.
bench_wheel() {
  local version place=build-wheels/unpacked
  version=$(python -c 'import sys; print(*sys.version_info[:2], sep=".")')
  build
  make_wheels "linux-$version"
  uv pip install --quiet --no-deps --target $place/build/python dist/*-"cp${version/./}"-*manylinux*.whl
  ln -s "$PWD/bench" $place
  python bench/against.py $place --only nothing cartpole16 cheetah native "$@"
}

test_aarch64() {
  system_packages aarch64
  header_libraries
  export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
  local targets=all program
  [ "${1:-}" != --short ] || targets="shm_test shm_macos_test"
  build_port aarch64 --toolchain "$PWD/cmake/cross/aarch64.cmake"
  # The kernel cannot start these, as the tests ask it to. So a script takes the place of each.
  for program in build-aarch64/{lib/ringstep/ringstep-worker,bin/{shm_test_child,example_thermostat}}; do
    [ -e "$program" ] && [ "$(head -c 2 "$program")" != '#!' ] || continue
    mv "$program" "$program.aarch64"
    printf '#!/bin/sh\nexec %s -0 "$0" "%s" "$@"\n' "$(command -v qemu-aarch64)" "$PWD/$program.aarch64" >"$program"
    chmod +x "$program"
  done
  cpp_tests aarch64 "$@"
}

# It only compiles and links: nothing here can run the result. The module gets this system's Python headers.
test_macos() {
  local targets=all
  [ "${1:-}" != --short ] || targets=ringstep_shm
  macos_compiler
  uv pip install --quiet --python-platform aarch64-apple-darwin --only-binary :all: --target "$tools/macos" numpy
  build_port macos --toolchain "$PWD/cmake/cross/macos.cmake" -DRINGSTEP_TESTS=OFF \
    -DPython_NumPy_INCLUDE_DIR="$tools/macos/numpy/_core/include" \
    -DRINGSTEP_PYTHON=ON -DPython_EXECUTABLE="$venv/bin/python"
}
