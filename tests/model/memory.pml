/* Shared words behind store buffers, a futex, and shm/bell.hpp on top of them.
 *
 * A store waits in its processor's queue and reaches memory at any later time, in order. A load
 * may overtake it, unless a fence lies between. No wait has a time limit, so a lost wake-up is a
 * deadlock, which each model looks for with `timeout`. The including file defines WORDS and
 * PROCESSORS. */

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

/* A bell is three words. `seen` is a variable of the calling process. */
#define SLEEPING(bell) (bell)
#define AWAITED(bell) (bell + 1)
#define RUNG(bell) (bell + 2)
#ifndef WRAP
#define WRAP 4 /* RUNG wraps, as the real counter does. */
#endif

/* Who rings, and whom a sleeper wants to be woken by. */
#define ANYONE 0
#define ONLY(worker) (worker + 1)

inline ring(cpu, bell, waker) {
  d_step {
#ifndef NO_FENCE_BEFORE_RINGING
    fence(cpu);
#endif
    seen = memory[SLEEPING(bell)]
  }
  if
  :: d_step { seen != 0 && seen != memory[RUNG(bell)];
#ifndef RINGING_STORES_SLEEPING
       seen = 0
#endif
     }
     if
     :: waker == ANYONE || memory[AWAITED(bell)] == ANYONE || memory[AWAITED(bell)] == waker ->
#ifdef RINGING_STORES_SLEEPING
        d_step { fence(cpu); memory[RUNG(bell)] = seen; seen = 0 }
#else
        d_step { fence(cpu); memory[RUNG(bell)] = (memory[RUNG(bell)] + 1) % WRAP }
#endif
        asleep[bell] = false
     :: else
     fi
  :: else -> seen = 0
  fi
}

/* A store of the value that the word already holds changes nothing, and is left out. */
inline store_awaited(cpu, bell, awaited) {
  if
  :: atomic { memory[AWAITED(bell)] != awaited -> store(cpu, AWAITED(bell), awaited) }
  :: memory[AWAITED(bell)] == awaited
  fi
}

inline announce_sleep(cpu, bell, awaited) {
  atomic {
    seen = memory[RUNG(bell)];
#ifndef STORING_AWAITED_AFTER_THE_FENCE
    store_awaited(cpu, bell, awaited);
#endif
    store(cpu, SLEEPING(bell), (seen + 1 == WRAP -> 1 : seen + 1))
  }
#ifndef NO_FENCE_BEFORE_SLEEPING
  fence(cpu);
#endif
#ifdef STORING_AWAITED_AFTER_THE_FENCE
  store_awaited(cpu, bell, awaited)
#endif
}

#ifdef NO_RECHECK
#define recheck(ready) false
#else
#define recheck(ready) (ready)
#endif

/* Bell::sleep. `timed_out` says when the sleep may end by its time limit. This is a macro because
 * Spin fails to parse some of these expressions as arguments of an inline. */
#define sleep(cpu, bell, ready, awaited, timed_out)                              \
  announce_sleep(cpu, bell, awaited);                                            \
  if                                                                             \
  :: recheck(ready) -> seen = 0                                                  \
  :: else ->                                                                     \
     d_step { fence(cpu); asleep[bell] = memory[RUNG(bell)] == seen; seen = 0 }; \
     d_step { !asleep[bell] || timed_out; asleep[bell] = false }                 \
  fi;                                                                            \
  store(cpu, SLEEPING(bell), 0)
