#include "shm/os/scheduler.hpp"

#include <fstream>
#include <string>

namespace ringstep::os {

Duration time_without_core(int process_id) {
  int64_t running_ns = 0;
  int64_t queued_ns = 0;
  std::ifstream("/proc/" + std::to_string(process_id) + "/schedstat") >> running_ns >> queued_ns;
  return std::chrono::nanoseconds(queued_ns);
}

}  // namespace ringstep::os
