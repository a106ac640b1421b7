// POSIX has no affinity and no quotas.
#include "shm/os/machine.hpp"

#include <unistd.h>

#include <algorithm>
#include <numeric>

namespace ringstep::os {

std::vector<int> allowed_cores(int /*pid*/) {
  std::vector<int> cores(std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L));
  std::iota(cores.begin(), cores.end(), 0);
  return cores;
}

uint32_t usable_cores(const std::string& /*root*/) {
  return static_cast<uint32_t>(allowed_cores().size());
}

// All of the machine's: what is merely free would leave out the caches.
uint64_t memory_headroom(const std::string& /*root*/) {
  const long pages = sysconf(_SC_PHYS_PAGES);
  return pages > 0 ? static_cast<uint64_t>(pages) * sysconf(_SC_PAGESIZE) : UINT64_MAX;
}

}  // namespace ringstep::os
