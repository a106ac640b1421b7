/* A caller and one worker: the command ring, both channels, the barrier, sleep and wake, and the
 * worker's death at any instruction and its replacement. The inlines follow the functions of the
 * same names in engine/src/link.cpp and worker.cpp.
 *
 * There are more commands than cells, so the ring wraps. A channel holds one byte. The first command
 * has a record and the second a payload of two bytes, so the channels stall, singly or at once. */

#define CELLS 2
#define COMMANDS 3
#define LARGE 2
#define WITH_RECORD 0
#define WITH_PAYLOAD 1

#define CALLER 0
#define WORKER 1
#define PROCESSORS 2

#define FINISHED 0
#define UP_WRITTEN 1
#define UP_READ 2
#define DOWN_WRITTEN 3
#define DOWN_READ 4
#define STALLED 5
#define WORKER_BELL 6
#define CALLER_BELL 8
#define SEQUENCE(n) (10 + (n) % CELLS)
#define COMMAND(n) (10 + CELLS + (n) % CELLS)
#define CONTROL_WORDS (10 + 2 * CELLS)
#define ROW(command) (CONTROL_WORDS + command) /* 0, then HALF, then WHOLE */
#define WORDS (CONTROL_WORDS + COMMANDS)
#define HALF 1
#define WHOLE 2
#include "memory.pml"

bool caller_finished;
bool dead, reaped;
byte first; /* The first command of this worker, whose counters start from 0. */

/* Both ends of a channel keep their own count, and move a byte if the ring is empty. */
#define can_flush(read) (backlog > 0 && memory[read] == written)
inline flush(cpu, written_word, read_word) {
  if
  :: can_flush(read_word) ->
     atomic { store(cpu, written_word, written + 1); written++; backlog--; moved = true }
  :: else
  fi
}

inline publish() {
  flush(WORKER, UP_WRITTEN, UP_READ);
  moved = false;
  if
  :: stalled != (backlog > 0) -> atomic { store(WORKER, STALLED, !stalled); stalled = !stalled }
  :: else
  fi;
  if
  :: !stalled -> store(WORKER, FINISHED, next)
  :: else
  fi;
  ring(WORKER, CALLER_BELL)
}

#define can_advance                                                \
  (stalled -> can_flush(UP_READ) :                                 \
   (awaiting -> memory[DOWN_WRITTEN] != read : memory[SEQUENCE(next)] == next + 1))

inline serve() {
  do
  :: !can_advance ->
     announce_nap(WORKER, WORKER_BELL);
     ready = can_advance;
     sleep_unless_ready(WORKER, WORKER_BELL, false);
     ready = false
  :: else ->
     if
     :: stalled -> goto finish
     :: !stalled && !awaiting ->
        d_step { command = memory[COMMAND(next)]; assert(command == first + next); next++ }
     :: else
     fi;
     if
     :: command == WITH_PAYLOAD ->
        if
        :: memory[DOWN_WRITTEN] != read -> atomic { store(WORKER, DOWN_READ, read + 1); read++ }
        :: else
        fi;
        awaiting = read < LARGE
     :: else
     fi;
     if
     :: awaiting -> ring(WORKER, CALLER_BELL)
     :: else ->
        store(WORKER, ROW(command), HALF);
#ifndef ARRIVING_BEFORE_THE_LAST_WRITE
        store(WORKER, ROW(command), WHOLE);
#endif
        backlog = (command == WITH_RECORD -> LARGE : 0);
finish: publish();
#ifdef ARRIVING_BEFORE_THE_LAST_WRITE
        store(WORKER, ROW(command), WHOLE)
#endif
     fi
  od
}

proctype worker() {
  byte next, written, read, backlog, command, seen;
  bool stalled, awaiting, moved, ready;
  do
  :: { serve() } unless { dead };
     d_step {
       next = 0; written = 0; read = 0; backlog = 0; command = 0; seen = 0;
       stalled = false; awaiting = false; moved = false; ready = false; reaped = true
     }
     !dead
  od
}

inline send() {
  flush(CALLER, DOWN_WRITTEN, DOWN_READ);
  do
#ifdef OVERFILLING_THE_RING
  :: sent < posted ->
#else
  :: sent < posted && sent - done < CELLS ->
#endif
     if
     :: sent == WITH_PAYLOAD -> backlog = LARGE; flush(CALLER, DOWN_WRITTEN, DOWN_READ)
     :: else
     fi;
     store(CALLER, COMMAND(sent - first), sent);
     atomic { store(CALLER, SEQUENCE(sent - first), sent - first + 1); sent++; moved = true }
  :: else -> break
  od;
  if
  :: moved -> moved = false; ring(CALLER, WORKER_BELL)
  :: else
  fi
}

inline receive() {
  atomic { store(CALLER, UP_READ, read + 1); read++ }
#ifndef NO_FENCE_BEFORE_THE_STALL_CHECK
  fence(CALLER);
#endif
  if
  :: memory[STALLED] -> ring(CALLER, WORKER_BELL)
  :: else
  fi
}

inline pump() {
  finished = first + memory[FINISHED];
  if
  :: memory[UP_WRITTEN] != read -> receive()
  :: else
  fi;
  d_step {
    assert(done <= finished && finished <= sent);
    do
    :: done < finished ->
       assert(memory[ROW(done)] == WHOLE && (done != WITH_RECORD || read == LARGE));
       done++
    :: else -> break
    od;
    finished = 0
  }
  send()
}

inline has_news() {
  ready = first + memory[FINISHED] != done;
  ready = ready || memory[UP_WRITTEN] != read;
  ready = ready || can_flush(DOWN_READ)
}

/* The kernel has drained the dead worker's stores. The new one gets new control words. */
inline replace() {
  atomic {
    reaped && fence(WORKER) && fence(CALLER);
    do
    :: seen < CONTROL_WORDS -> memory[seen] = 0; asleep[seen] = false; seen++
    :: else -> break
    od;
    seen = 0; written = 0; read = 0; backlog = 0; first = done; sent = done;
    dead = false; reaped = false
  }
  send()
}

#ifdef NO_LOOK_FOR_DEATH
#define looks false
#else
#define looks dead /* The only case in which a sleep may need its time limit. */
#endif

proctype caller() {
  byte posted, sent, done, finished, written, read, backlog, seen;
  bool moved, ready;
  do
  :: posted < COMMANDS -> posted++; send()
  :: done < posted ->
     has_news();
     if
     :: ready -> ready = false; pump()
     :: !ready && looks -> replace()
     :: else ->
        announce_nap(CALLER, CALLER_BELL);
        has_news();
        sleep_unless_ready(CALLER, CALLER_BELL, looks);
        ready = false
     fi
  :: done == COMMANDS -> caller_finished = true; break
  od
}

/* The worker never ends, so a deadlock is a state where nothing moves and the caller still waits. */
init {
  atomic {
    run drain(CALLER); run drain(WORKER); run worker();
    run caller()
  }
  if
  :: dead = true
  :: skip
  fi;
  timeout;
  assert(caller_finished)
}
