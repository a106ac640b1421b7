#pragma once

#include "transport/link.hpp"
#include "ringstep/engine/options.hpp"

namespace ringstep::internal {

/// The time at which a timeout ends. Throws Error (kInvalidArgument) if it is negative or NaN.
shm::Time deadline_after(Seconds timeout);
inline shm::Time deadline_after(const Timeout& timeout) {
  return timeout ? deadline_after(*timeout) : shm::Time::max();
}

/// Tells from occasional looks whether a busy worker is dead or overdue. A worker pays nothing for
/// this but the store of its activity.
class Watch {
 public:
  /// How long the worker has been in one operation of one env, at least.
  shm::Duration stuck_for(const Link& link, shm::Time now);

  /// Error kWorkerDied or kTimeout, if it has earned one.
  std::optional<Error> examine(Link& link, shm::Time now, Timeout limit);

 private:
  uint64_t traffic_ = 0;
  uint64_t activity_ = 0;
  shm::Time since_{};
};

/// "env 2", or "envs 0-7".
std::string name_envs(const Link& link);

/// "env 2: its worker (pid 41, envs 0-7) <what> during step", and the stack if there is one.
Error blame(Link& link, ErrorCode code, const std::string& what);
Error blame(Link& link, const shm::Corrupt& corrupt);

/// Checks the header and the commands in the worker's control segment.
std::optional<Error> find_damage(Link& link);

}  // namespace ringstep::internal
