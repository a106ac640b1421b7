#include "shm/waiter.hpp"

#include <thread>
#include <utility>

namespace ringstep::shm {
namespace {

// Longer than a short step of a process that shares the core; shorter than a time slice. The
// scheduler cuts a neighbour's slice to that of a worker, which is 1 ms.
constexpr os::Duration kSlowYield = std::chrono::microseconds(900);
constexpr os::Duration kLongestSlice = std::chrono::milliseconds(10);
constexpr os::Duration kLongestBackoff = std::chrono::seconds(1);

}  // namespace

void Waiter::note_wasted_spin() {
  spins_to_skip_ = spin_backoff_;
  spin_backoff_ = std::min(2 * spin_backoff_ + 1, 255U);
}

os::Time Waiter::yield(os::Time before) {
  std::this_thread::yield();
  const os::Time now = os::Clock::now();
  const os::Duration took = now - before;
  if (took <= kSlowYield) {
    yielded_ += took;
  } else {
    // One slow yield is often noise. If slow ones take a tenth of the time, a neighbour is busy.
    const os::Duration lost = std::min(took, kLongestSlice);
    // Idle time doesn't count as evidence that yields are fast, so count each wait as 1 ms at most.
    const os::Duration good =
        std::min(before - no_yield_until_, std::exchange(quick_waits_, 0) * kYieldTime);
    const bool again = good < 10 * lost;
    yield_backoff_ = again ? std::min(std::max(4 * yield_backoff_, lost), kLongestBackoff) : lost;
    no_yield_until_ = now + yield_backoff_;
  }
  return now;
}

}  // namespace ringstep::shm
