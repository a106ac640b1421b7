#include "worker/home_core.hpp"

#include <algorithm>
#include <vector>

namespace ringstep::internal {
namespace {

constexpr os::Duration kBetweenMoves = std::chrono::milliseconds(4);
constexpr os::Duration kBetweenReviews = std::chrono::milliseconds(12);
constexpr os::Duration kShortestAbsence = std::chrono::milliseconds(64);
constexpr os::Duration kLongestAbsence = std::chrono::seconds(1);

/// Returns false if this thread may not use the core.
bool pin_to(int core, const std::vector<int>& allowed) {
  if (std::ranges::find(allowed, core) == allowed.end()) return false;
  os::restrict_to({core});
  return true;
}

}  // namespace

os::Duration CoreBackoff::update(const os::CoreTime& lately) {
  // On another worker's core it would wait as long as it runs, but that core would never idle.
  credit_ = std::min(credit_ + lately.ran / 2 - lately.waited, kMostCredit);
  if (credit_ == kMostCredit) absence_ = {};
  if (credit_ >= os::Duration()) return {};
  // Refill most of the credit. Otherwise one bad period after the worker's return would send it
  // away again, for longer still.
  credit_ = kMostCredit * 3 / 4;
  absence_ = std::clamp(4 * absence_, kShortestAbsence, kLongestAbsence);
  return absence_;
}

void HomeCore::pin() {
  pin_to(home_, os::allowed_cores());
  home_ = -1;
  reviews_ = false;
}

void HomeCore::go_home() {
  if (at_start_) review();
  const os::Time now = os::coarse_now();
  if (now < next_move_) return;
  next_move_ = now + kBetweenMoves;
  if (reviews_) start_period(core_time());
  const std::vector<int> allowed = os::allowed_cores();
  if (pin_to(home_, allowed)) return os::restrict_to(allowed);
  home_ = -1;  // The user has placed this worker.
  reviews_ = false;
}

os::CoreTime HomeCore::core_time() const {
  os::CoreTime total = os::core_time();
  total.waited -= waiter_.yielded();  // It had no work then.
  return total;
}

void HomeCore::start_period(const os::CoreTime& total) {
  at_start_ = total;
  next_review_ = os::coarse_now() + kBetweenReviews;
}

void HomeCore::review() {
  const os::CoreTime total = core_time();
  const os::CoreTime before = at_start_.value_or(total);
  const os::CoreTime lately{total.ran - before.ran,
                            std::max(total.waited - before.waited, os::Duration())};
  start_period(total);
  if (os::current_core() != home_) at_start_.reset();
  const os::Duration absence = backoff_.update(lately);
  if (absence == os::Duration()) return;
  at_start_.reset();
  next_move_ = next_review_ = os::coarse_now() + absence;
}

}  // namespace ringstep::internal
