#include "supervise/placement.hpp"

#include <algorithm>
#include <cstdlib>

#include "shm/os/machine.hpp"

namespace ringstep::internal {
namespace {

uint32_t ranks_on_this_host() {
  for (const char* name :
       {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "MV2_COMM_WORLD_LOCAL_SIZE"}) {
    const char* text = std::getenv(name);
    const long ranks = text != nullptr ? std::strtol(text, nullptr, 10) : 0;
    if (ranks > 0) return static_cast<uint32_t>(ranks);
  }
  return 1;
}

}  // namespace

uint32_t core_budget() {
  const uint32_t usable = shm::usable_cores();
  // A launcher that binds ranks has shared the cores out already, at least in part. What they
  // share is the machine's or the container's, which its first process has.
  const auto shared = static_cast<uint32_t>(shm::allowed_cores(1).size());
  const bool bound = usable == shm::allowed_cores().size() && usable < shared;
  return std::clamp((bound ? shared : usable) / ranks_on_this_host(), 1U, usable);
}

int home_core(uint32_t worker, uint32_t workers) {
  const std::vector<int> cores = shm::allowed_cores();
  return cores.size() > 1 && workers % cores.size() == 0 ? cores[worker % cores.size()] : -1;
}

void Home::return_if_away() {
  if (core_ < 0 || shm::current_core() == core_) return;
  const shm::Time now = shm::Clock::now();
  if (now < next_move_) return;
  next_move_ = now + std::chrono::milliseconds(4);
  const std::vector<int> allowed = shm::allowed_cores();
  if (std::ranges::find(allowed, core_) == allowed.end()) {
    core_ = -1;  // The user has placed this worker.
    return;
  }
  shm::restrict_to({core_});
  shm::restrict_to(allowed);
}

}  // namespace ringstep::internal
