// POSIX has no quotas, and only some systems have an affinity mask.
#include "shm/os/machine.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>

namespace ringstep::os {

std::vector<int> allowed_cores([[maybe_unused]] int pid) {
  std::vector<int> cores(std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L));
  std::iota(cores.begin(), cores.end(), 0);
#ifdef CPU_SETSIZE
  if (cpu_set_t mask; sched_getaffinity(pid, sizeof mask, &mask) == 0) {
    cores.clear();
    for (int core = 0; core < CPU_SETSIZE; ++core) {
      if (CPU_ISSET(core, &mask)) cores.push_back(core);
    }
  }
#endif
  return cores;
}

// All of the machine's: what is merely free would leave out the caches.
uint64_t memory_headroom(const std::string& /*root*/) {
  const long pages = sysconf(_SC_PHYS_PAGES);
  return pages > 0 ? static_cast<uint64_t>(pages) * sysconf(_SC_PAGESIZE) : UINT64_MAX;
}

}  // namespace ringstep::os
