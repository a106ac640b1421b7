# ./dev wheels [SYSTEM-VERSION...], which ./dev sources. Each version of Python has a wheel of its
# own: the stable ABI would turn the macros with which a step reads its tuples into calls.
all_wheels=(linux-3.{11,12,13,14,15} windows-3.{11,12,13,14}) # what conda-forge has a Python for

# build_wheel SYSTEM VERSION TAG CMAKE_ARGUMENT...
build_wheel() {
  local python=$tools/linux-$2/bin/python arguments=("${@:4}" -DRINGSTEP_FETCH=OFF
    -DCMAKE_CXX_COMPILER_LAUNCHER="$(command -v ccache || true)" -DRINGSTEP_WERROR="${CI:-OFF}"
    -Dnanobind_DIR="$(python -m nanobind --cmake_dir)")
  linux_python "$2"
  rm -rf build-wheels/raw build-wheel
  # Not in isolation, and beside build/, so that ccache has all that other builds have compiled.
  uv pip install --quiet --python "$python" --only-binary :all: scikit-build-core nanobind numpy
  PYTHONPATH='' uv build --wheel --no-build-isolation --python "$python" --out-dir build-wheels/raw \
    --config-setting={build-dir=build-wheel,wheel.tags="$3"} "${arguments[@]/#/--config-setting=cmake.args=}" \
    &>build-wheels/log || { cat build-wheels/log >&2 && die "the wheel for $1 did not build"; }
}

linux_wheel() {
  manylinux_compiler
  local python=cp${1/./}
  build_wheel linux "$1" "$python-$python-linux_x86_64" -DCMAKE_TOOLCHAIN_FILE="$PWD/cmake/cross/manylinux.cmake"
  # This refuses a wheel that needs more than that platform has.
  auditwheel repair --plat manylinux_2_28_x86_64 --only-plat --wheel-dir dist build-wheels/raw/*.whl \
    &>build-wheels/log || { cat build-wheels/log >&2 && die "the wheel is not for manylinux_2_28"; }
}

windows_wheel() {
  windows_compiler
  windows_python "$1"
  build _core_stub >/dev/null
  local python=cp${1/./} arguments
  mapfile -t arguments < <(windows_arguments "$1")
  build_wheel windows "$1" "$python-$python-win_amd64" "${arguments[@]}" \
    -DRINGSTEP_STUB="$PWD/build/python/ringstep/_core.pyi"
  mv build-wheels/raw/*.whl dist
}

# try_wheel SYSTEM VERSION: installs it outside the checkout, and runs it with no compiler in reach.
try_wheel() {
  local place python
  place=$(mktemp -d)
  cp README.md tests/ports/try_wheel.py "$place"
  if [ "$1" = windows ]; then
    start_wine
    python=("$(command -v wine64)" "$tools/windows-$2/python.exe")
  else
    python=("$tools/linux-$2/bin/python")
  fi
  uv pip install --quiet --only-binary :all: --python-version "$2" --target "$place/packages" \
    --python-platform "$([ "$1" = windows ] && echo windows || echo x86_64-manylinux_2_28)" \
    dist/*-"cp${2/./}"-*"$([ "$1" = windows ] && echo win_amd64 || echo manylinux_2_28_x86_64)".whl
  (cd "$place" && PATH='' PYTHONPATH=packages "${python[@]}" try_wheel.py </dev/null 2>&1) | cat
  rm -rf "$place"
}

make_wheels() {
  [ $# -gt 0 ] || { rm -rf dist && set -- "${all_wheels[@]}"; }
  local wheel
  for wheel in "$@"; do
    [[ " ${all_wheels[*]} " = *" $wheel "* ]] || die "there is no wheel $wheel; there are ${all_wheels[*]}"
  done
  say "The source archive"
  rm -rf build-wheels
  mkdir -p build-wheels/source dist
  sources | tar --null --files-from=- --ignore-failed-read -c | tar -x --directory build-wheels/source
  uv build --quiet --sdist --no-build-isolation --python "$venv/bin/python" --out-dir dist build-wheels/source
  for wheel in "$@"; do
    say "The wheel for $wheel"
    "${wheel%-*}_wheel" "${wheel#*-}"
    try_wheel "${wheel%-*}" "${wheel#*-}"
  done
  ls -sh1 dist
}
