#include "supervise/watchdog.hpp"

#include <thread>

#include "values/cast.hpp"

namespace ringstep::internal {
namespace {

using namespace std::chrono_literals;

/// Starting an interpreter and importing are no env's operation, and may take this long.
constexpr Seconds kStartUp = 60s;

std::string ask_for_stack(Link& link) {
  link.process()->signal(kStackSignal);
  std::string stack;
  for (int look = 0; look < 10; ++look) {
    std::this_thread::sleep_for(10ms);
    const std::string more = link.take_stack();
    if (more.empty() && !stack.empty()) break;
    stack += more;
  }
  return stack;
}

}  // namespace

shm::Time deadline_after(Seconds timeout) {
  if (timeout > Seconds(1e9)) return shm::Time::max();
  if (!(timeout.count() >= 0)) {
    throw Error(ErrorCode::kInvalidArgument,
                "a timeout cannot be " + format_number(timeout.count()));
  }
  return shm::Clock::now() + std::chrono::duration_cast<shm::Duration>(timeout);
}

std::string name_envs(const Link& link) {
  const std::string first = std::to_string(link.first());
  if (link.count() == 1) return "env " + first;
  return "envs " + first + '-' + std::to_string(link.first() + link.count() - 1);
}

Error blame(Link& link, ErrorCode code, const std::string& what) {
  const Activity activity = link.activity();
  std::optional<uint32_t> env;
  if (activity.row != Activity::kEveryRow) env = activity.row;
  if (link.count() == 1) env = link.first();

  std::string text = (env ? "env " + std::to_string(*env) : name_envs(link)) + ": the worker ";
  if (link.process() != nullptr) {
    text += "(pid " + std::to_string(link.process()->pid()) + ", " + name_envs(link) + ") ";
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

Error blame(Link& link, const shm::Corrupt& corrupt) {
  return blame(link, ErrorCode::kCorrupt,
               std::string("has damaged shared memory (") + corrupt.what() + ")");
}

std::optional<Error> find_damage(Link& link) {
  try {
    link.check();
  } catch (const shm::Corrupt& corrupt) {
    return blame(link, corrupt);
  }
  return std::nullopt;
}

shm::Duration Watch::stuck_for(const Link& link, shm::Time now) {
  const uint64_t activity = link.activity().word();
  if (link.traffic() != traffic_ || activity != activity_) since_ = now;
  traffic_ = link.traffic();
  activity_ = activity;
  return now - since_;
}

std::optional<Error> Watch::examine(Link& link, shm::Time now, Timeout limit) {
  const shm::Duration stuck = stuck_for(link, now);
  // A worker that has moved since the last look is spared the system call.
  if (stuck == 0s || link.process() == nullptr) return std::nullopt;
  if (link.process()->ended()) return blame(link, ErrorCode::kWorkerDied, link.process()->fate());
  if (!limit) return std::nullopt;
  if (link.spec.empty() && link.activity().op != Op::kBuild) limit = std::max(*limit, kStartUp);
  if (stuck <= *limit) return std::nullopt;
  since_ = now;
  return blame(link, ErrorCode::kTimeout,
               "overran its time limit of " + format_number(limit->count()) + " s");
}

}  // namespace ringstep::internal
