/* A caller and its workers: the command rings, both channels, the barrier, sleep and wake, and one
 * worker's death at any instruction and its replacement. Each worker has a bell of its own, and all
 * ring the caller's one bell. The inlines follow the functions of the same names in
 * engine/src/transport/shared_memory_link.cpp and engine/src/worker/worker.cpp.
 *
 * A channel holds one byte, and a record or a payload is two, so either stalls its channel. Two
 * workers with every feature at once have too many states, so the model is checked in several
 * configurations. Each gives a worker's number of commands, and the ones that carry bytes.
 *
 * Atomic steps only save states. Their stores still reach memory one by one, and they load any word
 * that may be changing before they store. */

#define NONE 255
#if defined(ONE_WORKER)
/* There are more commands than cells, so the ring wraps. The channels stall singly or at once. */
#define WORKERS 1
#define COMMANDS(w) 3
#define WITH_RECORD(w) 0
#define WITH_PAYLOAD(w) 1
#elif defined(TWO_WORKERS)
/* Worker 0 has two commands, so a late ring for its first can meet the sleep for its second. */
#define WORKERS 2
#define COMMANDS(w) (2 - w)
#define WITH_RECORD(w) NONE
#define WITH_PAYLOAD(w) NONE
#elif defined(TWO_WORKERS_STALLING)
/* Worker 0 stalls on its record, and worker 1 waits for the rest of its payload. */
#define WORKERS 2
#define COMMANDS(w) 1
#define WITH_RECORD(w) (w == 0 -> 0 : NONE)
#define WITH_PAYLOAD(w) (w == 1 -> 0 : NONE)
#else
#error "Define one of the configurations above."
#endif

/* A worker's own bell concerns only it and the caller, so ONE_WORKER checks that. Two workers spin
 * for their work instead, which saves most of the states. */
#define WORKERS_SLEEP (WORKERS == 1)

/* Two workers can ring several times while the caller is on its way into the kernel. RUNG must not
 * come full circle meanwhile, which in the code would take 2^32 rings. */
#if WORKERS > 1
#define WRAP 256
#endif

#define CELLS 2
#define LARGE 2
#define MOST_COMMANDS 3
#define LAST (WORKERS - 1)
#define either(test) (test(0) || test(LAST))

#define CALLER WORKERS /* Worker w runs on processor w. */
#define PROCESSORS (WORKERS + 1)

/* The caller's bell, then each worker's control segment and its rows. */
#define CALLER_BELL 0
#define CONTROL_WORDS (9 + 2 * CELLS)
#define CONTROL(w) (3 + (w) * (CONTROL_WORDS + MOST_COMMANDS))
#define FINISHED(w) CONTROL(w)
#define UP_WRITTEN(w) (CONTROL(w) + 1)
#define UP_READ(w) (CONTROL(w) + 2)
#define DOWN_WRITTEN(w) (CONTROL(w) + 3)
#define DOWN_READ(w) (CONTROL(w) + 4)
#define STALLED(w) (CONTROL(w) + 5)
#define WORKER_BELL(w) (CONTROL(w) + 6)
#define SEQUENCE(w, n) (CONTROL(w) + 9 + (n) % CELLS)
#define COMMAND(w, n) (CONTROL(w) + 9 + CELLS + (n) % CELLS)
#define ROW(w, command) (CONTROL(w) + CONTROL_WORDS + command) /* 0, then HALF, then WHOLE */
#define WORDS CONTROL(WORKERS)
#define HALF 1
#define WHOLE 2
#include "memory.pml"

/* The caller's private state for one worker. */
typedef Link {
  byte posted, sent, done;
  byte first; /* The first command of the current process, whose counters start from 0. */
  byte written, read, backlog
}
Link link[WORKERS];
bool waits_for_any, caller_finished;
bool dead[WORKERS], hung[WORKERS];
chan kill[WORKERS] = [0] of { bit };

/* Both ends of a channel keep their own count, and move a byte if the ring is empty. */
#define can_flush(backlog, written, read_word) (backlog > 0 && memory[read_word] == written)

/* The worker. */

/* A worker that needs bytes moved must wake the caller even if the caller awaits the other one. */
#ifdef STALLING_RINGS_AS_ITSELF
#define PUBLISHING_WAKER ONLY(w)
#else
#define PUBLISHING_WAKER (stalled -> ANYONE : ONLY(w))
#endif
#ifdef AWAITING_A_PAYLOAD_RINGS_AS_ITSELF
#define AWAITING_WAKER ONLY(w)
#else
#define AWAITING_WAKER ANYONE
#endif

inline publish() {
  atomic {
    if
    :: can_flush(backlog, written, UP_READ(w)) ->
       store(w, UP_WRITTEN(w), written + 1); written++; backlog--
    :: else
    fi;
    if
    :: stalled != (backlog > 0) -> store(w, STALLED(w), !stalled); stalled = !stalled
    :: else
    fi;
    if
    :: !stalled -> store(w, FINISHED(w), next)
    :: else
    fi
  }
  ring(w, CALLER_BELL, PUBLISHING_WAKER)
}

#define can_advance                                       \
  (stalled -> can_flush(backlog, written, UP_READ(w)) :   \
   (awaiting -> memory[DOWN_WRITTEN(w)] != read : memory[SEQUENCE(w, next)] == next + 1))

inline read_payload() {
  if
  :: memory[DOWN_WRITTEN(w)] != read -> store(w, DOWN_READ(w), read + 1); read++
  :: else
  fi;
  awaiting = read < LARGE
}

inline execute() {
  store(w, ROW(w, command), HALF);
#ifndef ARRIVING_BEFORE_THE_LAST_WRITE
  store(w, ROW(w, command), WHOLE);
#endif
  backlog = (command == WITH_RECORD(w) -> LARGE : 0)
}

/* Blocks unless can_advance. */
inline advance() {
  if
  :: stalled && can_advance -> publish()
  :: !stalled && can_advance ->
     atomic {
       if
       :: !awaiting ->
          command = memory[COMMAND(w, next)]; assert(command == link[w].first + next); next++
       :: else
       fi;
       if
       :: command == WITH_PAYLOAD(w) -> read_payload()
       :: else
       fi
     }
     if
     :: awaiting -> ring(w, CALLER_BELL, AWAITING_WAKER)
#if WORKERS > 1
     /* One worker at a time may hang in its env, for ever or until it is killed. */
     :: d_step { !awaiting && !hung[LAST - w]; hung[w] = true }
        false
#endif
     :: atomic { !awaiting; execute() }
        publish();
#ifdef ARRIVING_BEFORE_THE_LAST_WRITE
        store(w, ROW(w, command), WHOLE)
#endif
     fi
  fi
}

proctype worker(byte w) {
  byte next, written, read, backlog, command, seen;
  bool stalled, awaiting;
  do
  :: {
       do
       :: advance()
       :: WORKERS_SLEEP && !can_advance -> sleep(w, WORKER_BELL(w), can_advance, ANYONE, false)
       od
     } unless {
       /* Any number of the buffered stores may have reached memory by now. To drop the rest is to
        * die just before making them, so death also comes between the stores of an atomic step. */
       atomic {
         kill[w]?_;
         do
         :: buffer[w]?_, _
         :: empty(buffer[w]) -> break
         od;
         next = 0; written = 0; read = 0; backlog = 0; command = 0; seen = 0;
         stalled = false; awaiting = false; hung[w] = false; dead[w] = true
       }
     };
     !dead[w]
  od
}

/* The caller. `w` is the worker that it is dealing with. */

#define busy(w) (link[w].done < link[w].posted)
#define can_flush_payload(w) can_flush(link[w].backlog, link[w].written, DOWN_READ(w))

/* Only the caller can make news go away, so one look at all these words stands for any order of
 * separate loads. */
#define has_news(w)                                                    \
  (busy(w) && (link[w].first + memory[FINISHED(w)] != link[w].done ||  \
               memory[UP_WRITTEN(w)] != link[w].read || can_flush_payload(w)))

inline ring_worker() {
  if
  :: WORKERS_SLEEP -> ring(CALLER, WORKER_BELL(w), ANYONE)
  :: !WORKERS_SLEEP && fence(CALLER)
  fi
}

inline flush_payload() {
  if
  :: can_flush_payload(w) ->
     store(CALLER, DOWN_WRITTEN(w), link[w].written + 1);
     link[w].written++; link[w].backlog--; moved = true
  :: else
  fi
}

#ifdef OVERFILLING_THE_RING
#define has_room true
#else
#define has_room (link[w].sent - link[w].done < CELLS)
#endif

inline send() {
  atomic {
    flush_payload();
    do
    :: link[w].sent < link[w].posted && has_room ->
       if
       :: link[w].sent == WITH_PAYLOAD(w) -> link[w].backlog = LARGE; flush_payload()
       :: else
       fi;
       store(CALLER, COMMAND(w, link[w].sent - link[w].first), link[w].sent);
       store(CALLER, SEQUENCE(w, link[w].sent - link[w].first), link[w].sent - link[w].first + 1);
       link[w].sent++; moved = true
    :: else -> break
    od
  }
  if
  :: d_step { moved; moved = false }
     ring_worker()
  :: else
  fi
}

inline receive() {
  atomic { store(CALLER, UP_READ(w), link[w].read + 1); link[w].read++ }
#ifndef NO_FENCE_BEFORE_THE_STALL_CHECK
  fence(CALLER);
#endif
  if
  :: memory[STALLED(w)] -> ring_worker()
  :: else
  fi
}

inline pump() {
  finished = link[w].first + memory[FINISHED(w)];
  if
  :: memory[UP_WRITTEN(w)] != link[w].read -> receive()
  :: else
  fi;
  d_step {
    assert(link[w].done <= finished && finished <= link[w].sent);
    do
    :: link[w].done < finished ->
       assert(memory[ROW(w, link[w].done)] == WHOLE &&
              (link[w].done != WITH_RECORD(w) || link[w].read == LARGE));
       link[w].done++
    :: else -> break
    od;
    finished = 0
  }
}

/* The new worker gets a new control segment. The caller's bell stays as it is. */
inline replace() {
  d_step {
    fence(CALLER);
    do
    :: seen < CONTROL_WORDS ->
       memory[CONTROL(w) + seen] = 0; asleep[CONTROL(w) + seen] = false; seen++
    :: else -> break
    od;
    seen = 0; link[w].written = 0; link[w].read = 0; link[w].backlog = 0;
    link[w].first = link[w].done; link[w].sent = link[w].done;
    dead[w] = false
  }
}

/* The caller's sleep may rely on its 10 ms limit in two cases, and in both a worker is dead.
 *
 * The first is a worker that died with commands to do, which the caller must wake to notice. */
#ifdef NO_LOOK_FOR_DEATH
#define found_dead(w) false
#else
#define found_dead(w) (dead[w] && busy(w))
#endif

/* The second is a worker that died between adding to RUNG and waking the futex. The bell then looks
 * rung, so the other worker's rings do nothing, and its news is late by up to 10 ms, once. The dead
 * worker may be idle by then, so the sleep needs its limit even if every busy worker is alive. */
#ifdef NO_LIMIT_AFTER_HALF_A_RING
#define died_ringing(w) false
#else
#define died_ringing(w) (dead[w] && memory[SLEEPING(CALLER_BELL)] == memory[RUNG(CALLER_BELL)])
#endif

#ifdef AWAITING_AN_IDLE_WORKER
#define can_await(w) true
#else
#define can_await(w) busy(w)
#endif

/* Each sleep may belong to either kind of wait, and a wait for all may await any busy worker. With
 * one worker the two kinds are alike. */
inline choose_awaited() {
  if
#ifdef AWAITING_ONE_IN_A_WAIT_FOR_ANY
  :: waits_for_any = true; awaited = (busy(0) -> ONLY(0) : ONLY(LAST))
#else
  :: waits_for_any = true; awaited = ANYONE
#endif
#if WORKERS > 1
  :: can_await(0) -> awaited = ONLY(0)
  :: can_await(1) -> awaited = ONLY(1)
#endif
  fi
}

#define can_post(w) (link[w].posted < COMMANDS(w))

/* Sets `w` to any worker that passes the test, and blocks if none does. */
#define pick(test) if :: test(0) -> w = 0 :: test(LAST) && LAST != 0 -> w = LAST fi

proctype caller() {
  byte w, finished, awaited, seen;
  bool moved;
  do
  :: if
     :: atomic { pick(can_post); link[w].posted++ }
     :: atomic { pick(has_news) } pump()
     :: atomic { pick(found_dead) } replace()
     fi;
     send();
     w = 0
  :: atomic { either(busy) && !either(has_news) && !either(found_dead); choose_awaited() }
     sleep(CALLER, CALLER_BELL, either(has_news), awaited,
           either(found_dead) || either(died_ringing));
     d_step { awaited = ANYONE; waits_for_any = false }
  :: !either(busy) && !either(can_post) -> caller_finished = true; break
  od
}

#define is_hung(w) hung[w]
#define healthy (hung[0] -> LAST : 0)

init {
  atomic {
    run drain(CALLER); run drain(0); run worker(0);
#if WORKERS > 1
    memory[RUNG(CALLER_BELL)] = WRAP - 2; /* So that the few rings of a run cross the wrap. */
    run drain(1); run worker(1);
#endif
    run caller()
  }
  if
  :: kill[0]!0
#if WORKERS > 1
  :: kill[1]!0
#endif
  :: skip
  fi;

  /* Workers never end, so every run comes to a state in which nothing moves. */
  timeout;
  if
  :: !either(is_hung) -> assert(caller_finished)
  :: else ->
     d_step {
       /* A wait for any has taken all that the healthy worker had to do. */
       assert(!waits_for_any || (!either(has_news) && !busy(healthy)));
       /* A wait for all may leave that worker's arrivals for later, but not its channels. */
       assert(!memory[STALLED(healthy)] && link[healthy].backlog == 0)
     }
  fi
}
