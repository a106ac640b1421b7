// What the kernel tells this process of itself.
#include <sys/resource.h>

#include "shm/os/posix/kernel.hpp"
#include "shm/os/this_process.hpp"

namespace ringstep::os {

std::vector<std::string> arguments() { return {}; }

// The nearest that POSIX has: the most that was ever resident.
uint64_t private_memory() {
#ifdef __APPLE__
  constexpr uint64_t kUnit = 1;
#else
  constexpr uint64_t kUnit = 1024;
#endif
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * kUnit;
}

void keep_to_this_thread(RawHandle /*raw*/) {}

std::string link_to(const Handle& /*file*/) { return {}; }

const char* file_of_loaded(const char* name) { return name; }

}  // namespace ringstep::os
