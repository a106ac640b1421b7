// Keeps a worker on one core, for as long as that pays.
#pragma once

#include <optional>

#include "shm/layout.hpp"
#include "shm/os/machine.hpp"
#include "shm/waiter.hpp"

namespace ringstep::internal {

/// Decides when a worker leaves its home core to a busy process, and for how long.
class CoreBackoff {
 public:
  /// Takes the time that the worker has lately had its home core, and the time that it had work
  /// but not the core. Returns how long it should keep away, which is 0 if it should stay.
  os::Duration update(const os::CoreTime& lately);

 private:
  /// A short task of another process may take so much time without making the worker leave.
  static constexpr os::Duration kMostCredit = std::chrono::milliseconds(8);

  os::Duration credit_ = kMostCredit;
  os::Duration absence_{};
};

/// Keeps a worker on its home core without pinning it.
///
/// With a worker for each core, the caller is one process too many, and two workers on one core
/// look as balanced to the scheduler as any other split, at half the speed. Pinning would cure that
/// too, but an env's threads and children would inherit the single core.
///
/// Beside a busy process it is the other way round. The worker has half of that core, in slices,
/// and the whole pool stands still in between. So it reviews its time at home, and may for a while
/// let the scheduler place it.
class HomeCore {
 public:
  HomeCore(const shm::WaitPolicy& policy, const shm::Waiter& waiter)
      : home_(policy.home_core), reviews_(home_ >= 0 && !policy.shares_home), waiter_(waiter) {}

  void before_work() {
    if (home_ >= 0 && os::current_core() != home_) go_home();
  }

  void after_work() {
    if (reviews_ && os::coarse_now() >= next_review_) review();
  }

  /// For a thread that only hands its work to others, which stay free. Were it to wake on another
  /// worker's core, it could wait there for the whole of that one's step.
  void pin();

 private:
  void go_home();
  os::CoreTime core_time() const;
  void start_period(const os::CoreTime& total);
  void review();

  int home_;
  bool reviews_;
  const shm::Waiter& waiter_;
  os::Time next_move_{};
  os::Time next_review_{};
  std::optional<os::CoreTime> at_start_;  // of the period under review, all of which is at home
  CoreBackoff backoff_;
};

}  // namespace ringstep::internal
