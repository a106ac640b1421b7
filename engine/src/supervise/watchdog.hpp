// Finding out that a worker has failed, and saying so.
#pragma once

#include "transport/transport.hpp"

namespace ringstep::internal {

/// Tells from occasional checks whether a busy worker is dead or overdue. All that this costs the
/// worker is the store of its activity.
class Watchdog {
 public:
  /// Error kWorkerDied; or kTimeout, once for each limit that it spends in one env's operation.
  /// For TimeLimits::stuck, that comes only once for an operation.
  std::optional<Error> check(Link& link, os::Time now, const TimeLimits& limits);

 private:
  /// Whether the worker has gone on to another operation, or env, since the last check.
  bool has_moved(const Link& link);
  /// Whether it has spent the limit in this one. Time in which it waited for a core does not count.
  bool is_overdue(const Link& link, os::Time now, Seconds limit);

  uint64_t traffic_ = 0;
  uint64_t activity_ = 0;

  // Of the current operation:
  Seconds counted_{};
  std::optional<os::Time> counted_to_;
  std::optional<os::CoreTimes> core_times_;  // at that time
  bool told_stuck_ = false;
};

/// Error kTimeout, for a worker that has closed its envs and has not Link::exited in this time.
Error blame_for_staying(const Link& link, Seconds limit);
/// How long such a worker may stay. Once it has ended, the programs that it has left get only 5 s:
/// enough for an encoder to finish its file, while a server would never end.
Timeout exit_limit(Link& link, Timeout close_timeout);

/// Error kCorrupt, naming the worker and what it was doing.
Error blame(Link& link, const shm::Corrupt& corrupt);

/// The same, if the worker's commands, or the header of its segment or the bell's, were
/// overwritten.
std::optional<Error> find_damage(Link& link, const Transport& transport);

}  // namespace ringstep::internal
