// Other processes. Linux shows them in /proc and through pidfds, and POSIX hardly at all.
#pragma once

#include <sys/types.h>

#include "shm/os/process.hpp"

namespace ringstep::os {

/// Tells apart the processes that have had this id; 0 where the system does not say.
uint64_t start_time_of(pid_t pid);

/// Whether there is such a process, with this start_time_of() if one is given. On Linux a zombie
/// does not count.
bool is_running(pid_t pid, uint64_t start_time = 0);

/// The same of any process in a group.
bool group_is_running(pid_t group);

/// A handle that becomes readable when the process ends. Empty where that cannot be had.
Handle open_process(pid_t pid);

/// Zeros where the system does not say.
CoreTimes core_times_of(pid_t pid);

/// A bit for each signal that the process catches or ignores, as far as the system says. A handler
/// may call this.
uint64_t signals_handled_by(pid_t pid);

/// Kills `root` and its group, and on Linux first its descendants in whatever group or session.
void kill_family(pid_t root);

/// Kills and reaps this process's descendants, without reading the state of every other process.
/// False if some may be left.
bool kill_own_descendants();

}  // namespace ringstep::os
