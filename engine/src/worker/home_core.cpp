#include "worker/home_core.hpp"

#include <algorithm>
#include <utility>

namespace ringstep::internal {
namespace {

constexpr os::Duration kBetweenMoves = std::chrono::milliseconds(4);
constexpr os::Duration kBetweenReviews = std::chrono::milliseconds(12);
constexpr os::Duration kShortestAbsence = std::chrono::milliseconds(64);
constexpr os::Duration kLongestAbsence = std::chrono::seconds(1);
constexpr os::Duration kTimeSlice = std::chrono::milliseconds(1);
/// With less work than this in a whole step, waking other busy cores costs more than they give.
constexpr os::Duration kShortStep = std::chrono::microseconds(400);

/// Moves this thread to one of the cores that it may use and that `suits`, and leaves it as free
/// as it was. Returns false if there is none.
template <class Suits>
bool move_to(Suits suits) {
  const std::vector<int> allowed = os::allowed_cores();
  std::vector<int> suitable;
  std::ranges::copy_if(allowed, std::back_inserter(suitable), suits);
  if (suitable.empty()) return false;
  os::restrict_to(suitable);
  os::restrict_to(allowed);
  return true;
}

}  // namespace

os::Duration Tenancy::judge(const os::CoreTime& lately) {
  // On another worker's core it would wait as long as it runs, but that core would never idle.
  credit_ = std::min(credit_ + lately.ran / 2 - lately.waited, kMostCredit);
  if (credit_ == kMostCredit) absence_ = {};
  if (credit_ >= os::Duration()) return {};
  credit_ = {};
  absence_ = std::clamp(4 * absence_, kShortestAbsence, kLongestAbsence);
  return absence_;
}

bool better_on_one_core(os::Duration command, int64_t workers) {
  // Two workers that each have half of a core, at different times, make less than one whole core.
  return workers == 2 ? command < kTimeSlice : command * workers < kShortStep;
}

void HomeCore::pin() {
  if (std::ranges::count(os::allowed_cores(), home_) != 0) os::restrict_to({home_});
  home_ = -1;
  reviews_ = false;
}

void HomeCore::go_where_wanted() {
  if (at_start_) review();
  const os::Time now = os::coarse_now();
  if (now < next_move_) return;
  next_move_ = now + kBetweenMoves;
  if (reviews_ && !follows_caller_) start_period(core_time());
  if (move_to([core = wanted()](int each) { return each == core; }) || follows_caller_) return;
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
  commands_ = 0;
  next_review_ = os::coarse_now() + kBetweenReviews;
}

void HomeCore::review() {
  follows_caller_ = false;
  const os::CoreTime total = core_time();
  const os::CoreTime before = at_start_.value_or(total);
  const os::CoreTime lately{total.ran - before.ran,
                            std::max(total.waited - before.waited, os::Duration())};
  const os::Duration command = lately.ran / std::max<int64_t>(commands_, 1);
  start_period(total);
  if (os::current_core() != home_) at_start_.reset();
  const os::Duration absence = tenancy_.judge(lately);
  if (absence > os::Duration()) leave(absence, command);
}

void HomeCore::leave(os::Duration absence, os::Duration command) {
  at_start_.reset();
  next_review_ = os::coarse_now() + absence;
  // There are as many workers as cores.
  follows_caller_ = better_on_one_core(command, std::ssize(os::allowed_cores()));
  if (follows_caller_) return;
  next_move_ = next_review_;
  if (os::current_core() == home_) move_to([&](int each) { return each != home_; });
}

}  // namespace ringstep::internal
