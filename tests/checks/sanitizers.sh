#!/usr/bin/env bash
# The tests that use threads under ThreadSanitizer, and all C++ tests under AddressSanitizer and
# UndefinedBehaviorSanitizer, workers and plug-ins included. `thread` or `address` runs just one.
set -euo pipefail
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
# Up to GCC 13, LeakSanitizer crashes if a plug-in's thread-local block happens to begin 16 bytes into
# a page: it reads a header there that glibc no longer writes (google/sanitizers#1322).
export ASAN_OPTIONS=intercept_tls_get_addr=0${ASAN_OPTIONS:+:$ASAN_OPTIONS}

# sanitize NAME FLAGS CTEST_PATTERN [TARGET...]
sanitize() {
  local out=$PWD/build-$1 flags="$2 -g1 -fPIC -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS"
  mkdir -p "$out"
  # Without optimization, reading the standard headers is most of a compiler's work.
  if [ ! -e "$out/standard.hpp.gch" ]; then
    printf '#include <%s>\n' algorithm array atomic chrono cmath filesystem fstream functional map \
      memory optional random set span sstream string thread unordered_map variant vector \
      >"$out/standard.hpp"
    # shellcheck disable=SC2086
    g++ -std=c++20 $flags -x c++-header "$out/standard.hpp"
  fi
  CC=gcc CXX=g++ cmake -S . -B "$out" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=None \
    -DRINGSTEP_BENCHMARKS=OFF -DCMAKE_GTEST_DISCOVER_TESTS_DISCOVERY_MODE=PRE_TEST \
    -DCMAKE_C_FLAGS="$flags" -DCMAKE_CXX_FLAGS="$flags -include $out/standard.hpp" >/dev/null
  cmake --build "$out" --parallel "$jobs" ${4:+--target "${@:4}"} -- --quiet
  # The sanitizers of older compilers fail at random on kernels that randomize more address bits.
  local fixed=(setarch -R) && "${fixed[@]}" true 2>/dev/null || fixed=()
  "${fixed[@]}" ctest --test-dir "$out" --tests-regex "$3" --no-tests=error --timeout 120 \
    --parallel "$jobs" --output-on-failure >"$out/log" || { cat "$out/log" && exit 1; }
  echo "$1: $(grep 'tests passed' "$out/log")"
}

# ThreadSanitizer ignores fences. Here they only prevent lost wake-ups, which the model checks.
[ "${1:-}" = address ] || sanitize thread '-fsanitize=thread -Wno-tsan' \
  'Threads\.|Dispatcher(Test|Workers)\.' shm_test engine_threads_test
[ "${1:-}" = thread ] || sanitize address -fsanitize=address,undefined .
