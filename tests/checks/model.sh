#!/usr/bin/env bash
# Checks every interleaving of the models in tests/model, and then shows that the check can fail:
# with any one safeguard removed, it must find the fault.
set -euo pipefail
models=$PWD/tests/model
mkdir -p build-model
cd build-model

# check OPTIMIZATION MODEL [DEFINITION...]
check() {
  local optimization=$1 model=$2
  shift 2
  spin "${@/#/-D}" -a "$models/$model.pml" >spin.log || { cat spin.log && exit 1; }
  # Partial order reduction is unsound with a rendezvous in an `unless`, which is how a worker dies.
  cc "$optimization" -w -DSAFETY -DNOREDUCE -DNOFAIR -DNOBOUNDCHECK -DMEMLIM=3500 -o pan pan.c
  timeout 300 ./pan -E -n -m100000 -w24 >pan.log || true
}

# must_pass OPTIMIZATION MODEL [CONFIGURATION]
must_pass() {
  check "$@"
  if ! grep -q 'errors: 0' pan.log ||
    grep -qE 'too small|not completed|out of memory|MEMLIM' pan.log; then
    cat pan.log && echo "${*:2} has a fault, or ran out of time or memory" && exit 1
  fi
  echo "${*:2}: no fault in $(awk '/states, stored/ { print $1 }' pan.log) states"
}

# must_fail ASSERTION MODEL [CONFIGURATION] FAULT
must_fail() {
  check -O0 "${@:2}"
  grep -q "assertion violated.*$1" pan.log ||
    { cat pan.log && echo "${*:2} went unseen" && exit 1; }
  echo "${*:2}: fails, as it must"
}

must_pass -O1 protocol ONE_WORKER
must_pass -O1 protocol TWO_WORKERS
must_pass -O1 protocol TWO_WORKERS_STALLING
must_pass -O0 doorbell

must_fail caller_finished protocol ONE_WORKER NO_RECHECK
must_fail caller_finished protocol ONE_WORKER NO_FENCE_BEFORE_RINGING
must_fail caller_finished protocol ONE_WORKER NO_FENCE_BEFORE_SLEEPING
must_fail caller_finished protocol ONE_WORKER NO_FENCE_BEFORE_THE_STALL_CHECK
must_fail caller_finished protocol ONE_WORKER NO_LOOK_FOR_DEATH
must_fail '\(caller_finished\|command==\)' protocol ONE_WORKER OVERFILLING_THE_RING
must_fail 'done' protocol ONE_WORKER ARRIVING_BEFORE_THE_LAST_WRITE
must_fail sleeper_finished doorbell RINGING_STORES_SLEEPING

must_fail waits_for_any protocol TWO_WORKERS AWAITING_ONE_IN_A_WAIT_FOR_ANY
must_fail caller_finished protocol TWO_WORKERS AWAITING_AN_IDLE_WORKER
must_fail '\(caller_finished\|waits_for_any\)' protocol TWO_WORKERS STORING_AWAITED_AFTER_THE_FENCE
must_fail '\(caller_finished\|waits_for_any\)' protocol TWO_WORKERS NO_LIMIT_AFTER_HALF_A_RING
must_fail backlog protocol TWO_WORKERS_STALLING STALLING_RINGS_AS_ITSELF
must_fail backlog protocol TWO_WORKERS_STALLING AWAITING_A_PAYLOAD_RINGS_AS_ITSELF
