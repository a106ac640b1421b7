#include "supervise/watchdog.hpp"

#include <thread>

#include "transport/stopwatch.hpp"
#include "values/cast.hpp"

namespace ringstep::internal {
namespace {

using namespace std::chrono_literals;

/// Starting an interpreter and importing are no env's operation, and may take this long.
constexpr Seconds kStartUp = 60s;

std::string ask_for_stack(Link& link) {
  link.process()->request_stack();
  std::string stack;
  for (int tries = 0; tries < 10; ++tries) {
    std::this_thread::sleep_for(10ms);
    const std::string more = link.take_stack();
    if (more.empty() && !stack.empty()) break;
    stack += more;
  }
  return stack;
}

/// "env 2: the worker (pid 41, envs 0-7) <what> during step", and its stack if there is one.
Error blame(Link& link, ErrorCode code, const std::string& what) {
  const Activity activity = link.activity();
  std::optional<uint32_t> env;
  if (activity.row != Activity::kEveryRow) env = activity.row;
  if (link.envs().count == 1) env = link.envs().first;

  std::string text =
      (env ? "env " + std::to_string(*env) : name_envs(link.envs())) + ": the worker ";
  if (const std::optional<int> id = link.process_id()) {
    text += "(pid " + std::to_string(*id) + ", " + name_envs(link.envs()) + ") ";
  }
  text += what;
  if (activity.op != Op::kIdle) {
    text.append(" during ").append(name_of(activity.op));
  } else if (link.spec.empty()) {
    text += " before it began to serve; its stderr may say why";
  }
  std::string stack = link.take_stack();
  if (code == ErrorCode::kTimeout) stack = ask_for_stack(link);
  return {code, stack.empty() ? text : text + '\n' + stack, env};
}

}  // namespace

Error blame(Link& link, const shm::Corrupt& corrupt) {
  return blame(link, ErrorCode::kCorrupt,
               std::string("has damaged shared memory (") + corrupt.what() + ")");
}

Error blame_for_staying(const Link& link, Seconds limit) {
  return {ErrorCode::kTimeout,
          "the worker of " + name_envs(link.envs()) + " did not exit; killing it after " +
              format_number(limit.count()) +
              " s. End an env's threads and child processes in its close(). Threads have until "
              "close_timeout"};
}

Timeout exit_limit(Link& link, Timeout close_timeout) {
  constexpr Seconds kForPrograms(5);
  if (!link.ended(0s)) return close_timeout;
  return std::min(kForPrograms, close_timeout.value_or(kForPrograms));
}

std::optional<Error> find_damage(Link& link, const Transport& transport) {
  try {
    link.check_memory();
    transport.check_memory();
  } catch (const shm::Corrupt& corrupt) {
    return blame(link, corrupt);
  }
  return std::nullopt;
}

bool Watchdog::has_moved(const Link& link) {
  const uint64_t activity = link.activity().word();
  if (link.traffic() == traffic_ && activity == activity_) return false;
  traffic_ = link.traffic();
  activity_ = activity;
  counted_ = {};
  counted_to_.reset();
  core_times_.reset();
  told_stuck_ = false;
  return true;
}

bool Watchdog::is_overdue(const Link& link, os::Time now, Seconds limit) {
  if (!counted_to_) counted_to_ = now;
  const Seconds gap = now - *counted_to_;
  // Most operations end long before this, and are spared the system calls.
  if (gap < limit / 20 && counted_ + gap <= limit) return false;
  const os::CoreTimes times = link.process()->core_times();
  const os::CoreTimes before = core_times_.value_or(times);
  counted_to_ = now;
  core_times_ = times;
  // A long gap may have been a suspension, except for as long as the worker ran in it.
  const Seconds most =
      std::max<Seconds>(Stopwatch::longest_gap(limit), times.running - before.running);
  // A wait for a core shows only once it is over, so this may take back some of an earlier gap.
  const Seconds own = gap - (times.queued - before.queued);
  counted_ = std::max(counted_ + std::min(own, most), Seconds(0));
  if (counted_ <= limit) return false;
  counted_ = {};
  return true;
}

std::optional<Error> Watchdog::check(Link& link, os::Time now, const TimeLimits& limits) {
  if (link.process() == nullptr) return link.reported_fault(now, limits);
  // A worker that has moved since the last check is spared the system call.
  if (!has_moved(link) && link.process()->ended(0s)) {
    return blame(link, ErrorCode::kWorkerDied, link.process()->fate());
  }
  const Op op = link.activity().op;
  const bool closing = op == Op::kClose;
  Timeout limit = closing ? limits.close : limits.operation;
  if (op == Op::kQueued) return std::nullopt;
  if (!limit) {
    if (!limits.stuck || told_stuck_ || !is_overdue(link, now, *limits.stuck)) return std::nullopt;
    told_stuck_ = true;
    return blame(link, ErrorCode::kTimeout,
                 "has been stuck for " + format_number(limits.stuck->count()) + " s");
  }
  if (link.spec.empty() && op != Op::kBuild && !closing) limit = std::max(*limit, kStartUp);
  if (!is_overdue(link, now, *limit)) return std::nullopt;
  return blame(link, ErrorCode::kTimeout,
               "overran its time limit of " + format_number(limit->count()) +
                   (closing ? " s (close_timeout)" : " s"));
}

}  // namespace ringstep::internal
