#!/usr/bin/env bash
# Checks every interleaving of the models in tests/model, and then shows that the check can fail:
# with any one safeguard removed, it must find the fault.
set -euo pipefail
models=$PWD/tests/model
mkdir -p build-model
cd build-model

# check MODEL OPTIMIZATION [DEFINITION]
check() {
  spin ${3:+"-D$3"} -a "$models/$1.pml" >spin.log || { cat spin.log && exit 1; }
  cc "$2" -w -DSAFETY -DNOFAIR -DNOBOUNDCHECK -o pan pan.c
  ./pan -E -n -m100000 -w24 >pan.log || true
}

must_pass() {
  check "$1" "$2"
  if ! grep -q 'errors: 0' pan.log || grep -qE 'too small|not completed|out of memory' pan.log; then
    cat pan.log && exit 1
  fi
  echo "$1: no fault in $(awk '/states, stored/ { print $1 }' pan.log) states"
}

# must_fail MODEL DEFINITION ASSERTION
must_fail() {
  check "$1" -O0 "$2"
  grep -q "assertion violated.*$3" pan.log || { cat pan.log && echo "$2 went unseen" && exit 1; }
  echo "$1 with $2: fails, as it must"
}

must_pass protocol -O1
must_pass doorbell -O0
must_fail protocol NO_RECHECK caller_finished
must_fail protocol NO_FENCE_BEFORE_RINGING caller_finished
must_fail protocol NO_FENCE_BEFORE_SLEEPING caller_finished
must_fail protocol NO_FENCE_BEFORE_THE_STALL_CHECK caller_finished
must_fail protocol NO_LOOK_FOR_DEATH caller_finished
must_fail protocol OVERFILLING_THE_RING '\(caller_finished\|command==\)'
must_fail protocol ARRIVING_BEFORE_THE_LAST_WRITE 'done'
must_fail doorbell RINGING_STORES_THE_NAP sleeper_finished
