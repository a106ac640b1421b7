// Other processes, as /proc and pidfds show them.
#pragma once

#include <sys/types.h>

#include "shm/os/clock.hpp"

namespace ringstep::os {

/// Whether there is such a process, other than a zombie.
bool is_running(pid_t pid);

/// Whether `fd` becomes readable within `limit`. With -1 it only sleeps.
bool becomes_readable(int fd, Duration limit);

/// Kills the descendants of `root`, in whatever group or session, and then its own group.
void kill_family(pid_t root);

/// Kills and reaps this process's descendants, without reading the state of every other process.
/// False if some may be left.
bool kill_own_descendants();

}  // namespace ringstep::os
