#include "shm/os/posix/process_table.hpp"

#include <cerrno>
#include <csignal>

namespace ringstep::os {

uint64_t start_time_of(pid_t /*pid*/) { return 0; }

bool is_running(pid_t pid, uint64_t /*start_time*/) { return kill(pid, 0) == 0 || errno != ESRCH; }

bool group_is_running(pid_t group) { return kill(-group, 0) == 0; }

Handle open_process(pid_t /*pid*/) { return {}; }

CoreTimes core_times_of(pid_t /*pid*/) { return {}; }

uint64_t signals_handled_by(pid_t /*pid*/) { return 0; }

void kill_family(pid_t root) {
  kill(-root, SIGKILL);
  kill(root, SIGKILL);
}

bool kill_own_descendants() { return false; }

}  // namespace ringstep::os
