#pragma once

#include <algorithm>
#include <thread>

#include "shm/layout.hpp"
#include "shm/os/clock.hpp"
#include "shm/os/processor.hpp"

namespace ringstep::shm {

/// The part of a wait that comes before sleep: spin, then yield the core.
///
/// Spinning starves whoever shares the core. Yielding is ten times quicker than sleep, but beside
/// a busy process each yield costs a whole time slice. So it notices both and backs off.
class Waiter {
 public:
  explicit Waiter(WaitStage first_stage) : first_stage_(first_stage) {}

  /// Returns true once `ready()`, or false when it is time to sleep or `deadline` has passed.
  template <class Ready>
  bool spin_then_yield(Ready&& ready, os::Time deadline = os::Time::max()) {
    if (ready()) return true;
    if (first_stage_ == WaitStage::kSleep) return false;
    const bool spins = should_spin();
    if (spins && spin(ready)) return true;  // A quick answer is spared reading the clock.
    const os::Time start = os::Clock::now();
    os::Time now = start;
    if (spins) {
      for (const os::Time end = std::min(deadline, start + kSpinTime); now < end;
           now = os::Clock::now()) {
        if (spin(ready)) return true;
      }
      note_wasted_spin();
    }
    if (now < no_yield_until_) return false;
    ++quick_waits_;
    for (const os::Time end = std::min(deadline, start + kYieldTime); now < end;) {
      now = yield(now);
      if (ready()) return true;
    }
    return false;
  }

  /// For a wait that never sleeps: it stays at the first stage, and returns false only at the
  /// deadline, or when it is time to see whether the other side is still there.
  template <class Ready>
  bool poll(Ready&& ready, os::Time deadline = os::Time::max()) {
    const auto attempt = [&] {
      if (first_stage_ == WaitStage::kSpin) return spin(ready);
      std::this_thread::yield();
      return ready();
    };
    if (ready() || attempt()) return true;
    // The coarse clock is the quicker to read, and a wait cannot end while it is being read.
    const os::Time end = os::coarse_now() + kPollTime;
    while (os::coarse_now() < end && (deadline == os::Time::max() || os::Clock::now() < deadline)) {
      if (attempt()) return true;
    }
    return false;
  }

  /// All the time that `spin_then_yield` has spent in yields that were not slow.
  os::Duration yielded() const { return yielded_; }

 private:
  static constexpr os::Duration kPollTime = std::chrono::milliseconds(10);
  static constexpr os::Duration kSpinTime = std::chrono::microseconds(100);
  static constexpr os::Duration kYieldTime = std::chrono::microseconds(1000);

  template <class Ready>
  bool spin(Ready& ready) {
    for (int i = 0; i < 64; ++i) {
      os::relax_core();
      if (ready()) {
        spin_backoff_ = 0;
        return true;
      }
    }
    return false;
  }

  bool should_spin() {
    if (spins_to_skip_ == 0) return first_stage_ == WaitStage::kSpin;
    --spins_to_skip_;
    return false;
  }

  void note_wasted_spin();
  /// Yields once, and returns the time after it.
  os::Time yield(os::Time before);

  WaitStage first_stage_;
  uint32_t spins_to_skip_ = 0;
  uint32_t spin_backoff_ = 0;
  int64_t quick_waits_ = 0;  // the waits that have yielded since the last slow yield
  os::Time no_yield_until_{};
  os::Duration yield_backoff_{};
  os::Duration yielded_{};
};

}  // namespace ringstep::shm
