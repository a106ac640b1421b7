#include "ringstep/shm/waiter.hpp"

#include <sched.h>

namespace ringstep::shm {
namespace {

// Longer than a short step of a process that shares the core; shorter than a time slice.
constexpr Duration kSlowYield = std::chrono::microseconds(1200);
constexpr Duration kLongestBackoff = std::chrono::milliseconds(500);

}  // namespace

void Waiter::note_wasted_spin() {
  spins_to_skip_ = spin_backoff_;
  spin_backoff_ = std::min(2 * spin_backoff_ + 1, 255U);
}

Time Waiter::yield(Time before) {
  sched_yield();
  const Time now = Clock::now();
  const Duration took = now - before;
  if (took > kSlowYield) {
    // One slow yield is often noise. Another right after the back-off means a busy neighbour.
    const bool again = before - no_yield_until_ < 4 * kSlowYield;
    yield_backoff_ = again ? std::min(4 * yield_backoff_, kLongestBackoff) : kSlowYield;
    no_yield_until_ = now + yield_backoff_;
  }
  return now;
}

}  // namespace ringstep::shm
