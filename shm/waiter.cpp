#include "shm/waiter.hpp"

#include <sched.h>

namespace ringstep::shm {
namespace {

// Longer than a short step of a process that shares the core; shorter than a time slice.
constexpr Duration kSlowYield = std::chrono::microseconds(1200);
constexpr Duration kLongestSlice = std::chrono::milliseconds(10);
constexpr Duration kLongestBackoff = std::chrono::seconds(1);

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
    // One slow yield is often noise. If they take a tenth of the time, a neighbour is busy.
    const Duration lost = std::min(took, kLongestSlice);
    // A pause in which the pool was idle says nothing in their favour.
    const Duration good =
        std::min(before - no_yield_until_, std::exchange(quick_waits_, 0) * kYieldTime);
    const bool again = good < 10 * lost;
    yield_backoff_ = again ? std::min(std::max(4 * yield_backoff_, lost), kLongestBackoff) : lost;
    no_yield_until_ = now + yield_backoff_;
  }
  return now;
}

}  // namespace ringstep::shm
