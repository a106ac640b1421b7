#include "shm/os/machine.hpp"

#include <algorithm>
#include <numeric>

#include "shm/os/windows/win32.hpp"

namespace ringstep::os {

std::vector<int> allowed_cores(int /*pid*/) {
  std::vector<int> cores(std::max<DWORD>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), 1));
  std::iota(cores.begin(), cores.end(), 0);
  // A mask covers one group of 64 cores. One that leaves none of them out restricts nothing.
  DWORD_PTR own = 0;
  DWORD_PTR all = 0;
  if (GetProcessAffinityMask(GetCurrentProcess(), &own, &all) != 0 && own != all && own != 0) {
    std::erase_if(cores, [&](int core) { return core >= 64 || (own >> core & 1) == 0; });
  }
  return cores;
}

uint64_t memory_headroom(const std::string& /*root*/) {
  MEMORYSTATUSEX status{sizeof status};
  if (GlobalMemoryStatusEx(&status) == 0) return UINT64_MAX;
  return std::min(status.ullAvailPhys, status.ullAvailPageFile);
}

}  // namespace ringstep::os
