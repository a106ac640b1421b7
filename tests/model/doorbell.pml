/* One sleeper and several wakers on one bell, as when many threads hand requests to one. */

#define WAKERS 2
#define REQUESTS 3 /* one from the first waker, the rest from the second */
#define PROCESSORS (WAKERS + 1)
#define SLEEPER WAKERS
#define BELL WAKERS /* The words before it count each waker's requests. */
#define WORDS (WAKERS + 3)
#include "memory.pml"

bool sleeper_finished;

proctype waker(byte cpu; byte requests) {
  byte made, seen;
  do
  :: made < requests -> made++; store(cpu, cpu, made); ring(cpu, BELL, ANYONE)
  :: else -> break
  od
}

proctype sleeper() {
  byte served, seen;
  do
  :: served < REQUESTS ->
     sleep(SLEEPER, BELL, memory[0] + memory[1] != served, ANYONE, false);
     served = memory[0] + memory[1]
  :: else -> sleeper_finished = true; break
  od
}

init {
  atomic {
    run drain(0); run drain(1); run drain(SLEEPER);
    run waker(0, 1); run waker(1, REQUESTS - 1); run sleeper()
  }
  timeout;
  assert(sleeper_finished)
}
