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
  const uint32_t usable = os::usable_cores();
  // If the launcher has bound this rank to some cores, dividing those again would give too few.
  // Divide the cores of the whole machine or container, which process 1 has, instead.
  const auto shared = static_cast<uint32_t>(os::allowed_cores(1).size());
  const bool bound = usable == os::allowed_cores().size() && usable < shared;
  return std::clamp((bound ? shared : usable) / ranks_on_this_host(), 1U, usable);
}

std::vector<shm::WaitPolicy> wait_policies(const Transport& transport, const Sharing& sharing) {
  std::vector<shm::WaitPolicy> policies(transport.nodes().back().workers.end());
  if (transport.kind() != Transport::Kind::kProcesses) return policies;

  const auto [before, after] = sharing.neighbours;
  const size_t workers = before + policies.size() + after;
  // A spin would starve another process if the workers and the caller outnumber the cores.
  auto first_stage = workers + 1 > core_budget() ? shm::WaitStage::kYield : shm::WaitStage::kSpin;
  // Between a relay's steps lies a round trip to the caller, whose carrier may need the cores.
  if (sharing.relayed) first_stage = shm::WaitStage::kSleep;
  const std::vector<int> cores = os::allowed_cores();
  const bool even = cores.size() > 1 && workers % cores.size() == 0;
  for (size_t i = 0; i < policies.size(); ++i) {
    policies[i] = {first_stage, even ? cores[(before + i) % cores.size()] : -1};
  }
  return policies;
}

}  // namespace ringstep::internal
