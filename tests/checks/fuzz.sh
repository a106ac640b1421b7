#!/usr/bin/env bash
# Runs each target in tests/fuzz from sound inputs, with a fixed seed. Arguments go to libFuzzer:
# `-runs=-1 -seed=0 -max_total_time=600` makes a long run.
set -euo pipefail
out=build-fuzz
targets=(value spec header record snapshot)
rm -rf "$out"
mkdir "$out"
python tests/fuzz/seeds.py "$out/corpus"

# Only the readers are compiled, as one file: that is quick, and an old Clang can do it.
printf '#include "%s.cpp"\n' shm/{channel,segment} shm/os/posix/{durable_file,fork,handle,memory_file} \
  shm/os/linux/memory_backing \
  engine/src/protocol/{data_layout,failure,saved_state} engine/src/pool/snapshot_file \
  engine/src/values/{cast,decoder,encoder,spec_codec,value} >"$out/readers.cpp"
clang=(clang++ -std=c++20 -O0 -gline-tables-only -D_GLIBCXX_ASSERTIONS -fno-sanitize-recover=all
  '-fsanitize=fuzzer,address,undefined' -I. -Iengine/src -Iengine/include -Iengine/env/include
  -isystem "$(sed -n 's/^RINGSTEP_eigen_INCLUDE_DIR:[A-Z]*=//p' build/CMakeCache.txt)")
"${clang[@]}" -c "$out/readers.cpp" -o "$out/readers.o" &
for target in "${targets[@]}"; do
  "${clang[@]}" -c "tests/fuzz/$target.cpp" -o "$out/$target.o"
done
wait $!

for target in "${targets[@]}"; do
  "${clang[@]}" "$out/$target.o" "$out/readers.o" -o "$out/$target"
  # The sanitizers of older compilers fail at random on kernels that randomize more address bits.
  fixed=(setarch -R) && "${fixed[@]}" true 2>/dev/null || fixed=()
  "${fixed[@]}" "$out/$target" -seed=1 -runs=20000 -max_len=2048 -timeout=60 \
    -artifact_prefix="$out/" "$@" "$out/corpus/$target" 2>"$out/log" ||
    { tail -n 60 "$out/log" && exit 1; }
  echo "$target: $(grep DONE "$out/log")"
done
