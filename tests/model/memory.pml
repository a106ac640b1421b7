/* Shared words behind store buffers, a futex, and shm/bell.hpp on top of them.
 *
 * A store waits in its processor's queue and reaches memory at any later time, in order. A load
 * may overtake it, unless a fence lies between. No wait has a time limit, so a lost wake-up is a
 * deadlock, which each model looks for with `timeout`. The including file defines WORDS and PROCESSORS. */

byte memory[WORDS];
chan buffer[PROCESSORS] = [2] of { byte, byte };
bool asleep[WORDS];

/* No processor reads a word for which it has a store waiting. */
#define store(cpu, word, value) buffer[cpu]!word, value
#define fence(cpu) empty(buffer[cpu])

proctype drain(byte cpu) {
  byte word, value;
  do
  :: d_step { buffer[cpu]?word, value; memory[word] = value; word = 0; value = 0 }
  od
}

/* A bell is two words. `seen` and `ready` are variables of the calling process. */
#define NAP(bell) (bell)
#define RUNG(bell) (bell + 1)
#define NAPS 4 /* They wrap, as the real counters do. */

inline ring(cpu, bell) {
#ifndef NO_FENCE_BEFORE_RINGING
  fence(cpu);
#endif
  seen = memory[NAP(bell)];
  if
  :: seen != 0 && seen != memory[RUNG(bell)] ->
#ifdef RINGING_STORES_THE_NAP
     d_step { fence(cpu); memory[RUNG(bell)] = seen; seen = 0 }
#else
     d_step { fence(cpu); memory[RUNG(bell)] = (memory[RUNG(bell)] + 1) % NAPS; seen = 0 }
#endif
     asleep[bell] = false
  :: else -> seen = 0
  fi
}

/* These two go around the last look for news, which sets `ready`. */
inline announce_nap(cpu, bell) {
  seen = memory[RUNG(bell)];
  store(cpu, NAP(bell), (seen + 1 == NAPS -> 1 : seen + 1));
#ifndef NO_FENCE_BEFORE_SLEEPING
  fence(cpu)
#endif
}

inline sleep_unless_ready(cpu, bell, timed_out) {
#ifdef NO_RECHECK
  ready = false;
#endif
  if
  :: ready -> seen = 0
  :: else ->
     d_step { fence(cpu); asleep[bell] = memory[RUNG(bell)] == seen; seen = 0 }
     d_step { !asleep[bell] || timed_out; asleep[bell] = false }
  fi;
  store(cpu, NAP(bell), 0)
}
