// For all systems but Linux. They do not count a thread's waits for a core, so a worker could not
// tell when to leave a home core. Their schedulers place them all. Nor do they give huge pages
// to memory that is already allocated.
#include "shm/os/machine.hpp"
#include "shm/os/this_process.hpp"

namespace ringstep::os {

std::vector<int> unbound_cores() { return allowed_cores(); }
void restrict_to(const std::vector<int>& /*cores*/) {}
void prefer_short_slices() {}
void prefer_huge_pages(void* /*memory*/, size_t /*bytes*/) {}
int current_core() { return -1; }
CoreTime core_time() { return {}; }
double core_quota(const std::string& /*root*/) { return HUGE_VAL; }
std::vector<int> launchers_cores(const std::string& /*variable*/) {
  return allowed_cores(parent_id());
}

}  // namespace ringstep::os
