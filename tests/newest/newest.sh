# ./dev test --newest, which ./dev sources: the tests of ./dev test, with the newest Python and the
# newest release of each package. Each run looks for newer ones.

newest_options=(--quiet --only-binary :all: --overrides tests/newest/overrides.txt)

# newest_python LIST: the newest version on conda-forge that has a wheel of each package in the list.
newest_python() {
  local minor
  minor=$(conda_create "$tools/newest" --dry-run --json python | python -c '
import json, sys
versions = {each["name"]: each["version"] for each in json.load(sys.stdin)["actions"]["LINK"]}
print(versions["python"].split(".")[1])') || die "micromamba could not tell the newest Python"
  for ((; minor >= 11; minor--)); do
    if uv pip compile "${newest_options[@]}" --python-version 3.$minor "$1" >/dev/null; then
      echo 3.$minor
      return
    fi
    say "Python 3.$minor lacks a package"
  done
  die "no Python has a wheel of each package in $1"
}

test_newest() {
  local venv=$venv-newest list=build-newest/requirements.txt chosen=() targets=all version
  system_packages test
  mkdir -p build-newest
  # A pin becomes a lower limit, so that the resolver cannot settle a conflict with an old release.
  requirements build test | sed 's/==/>=/' >$list
  version=$(newest_python $list)
  if [ "${1:-}" = --short ]; then
    shift
    mapfile -t chosen < <(sed '/^#/d' tests/newest/short.txt)
    targets=${short_targets#shm_test }
    # PyPI's PyTorch for Linux brings 3 GB of CUDA libraries, and conda-forge's CPU build lags behind
    # its Python. So the short form does without PyTorch, and without SB3, which needs it.
    sed -i -E '/^(torch|stable-baselines3)>=/d' $list
  fi

  linux_python "$version"
  if [ ! -d "$venv/lib/python$version" ]; then
    rm -rf "$venv" build-newest/{build.ninja,CMakeCache.txt,python}
    "$tools/linux-$version/bin/python" -m venv --without-pip "$venv"
  fi
  mkdir -p build-newest/python
  echo "$PWD/build-newest/python" >"$venv/lib/python$version/site-packages/ringstep.pth"
  say "Installing the newest releases for Python $version"
  uv pip install "${newest_options[@]}" --upgrade --python "$venv/bin/python" --requirements $list

  # This is also the test of generators that have several configurations, as Visual Studio's has.
  generator="Ninja Multi-Config" build_port newest -DCMAKE_CONFIGURATION_TYPES=Release \
    -DRINGSTEP_PYTHON=ON -DPython_EXECUTABLE="$venv/bin/python" -DRINGSTEP_FETCH=OFF
  say "Python tests, with Python $version and $(uv pip freeze --quiet --python "$venv/bin/python" |
    grep -E '^(cloudpickle|gymnasium|mujoco|nanobind|numpy|pandas|torch)==' | tr '\n' ' ')"
  PATH="$venv/bin:$PATH" PYTHONPATH=$PWD/build-newest/python linux_tests \
    -m "not trainers and not heavy" "${chosen[@]}" "$@"
}
