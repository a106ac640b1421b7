#include "supervise/placement.hpp"

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "protocol/arguments.hpp"
#include "shm/os/machine.hpp"

namespace ringstep::internal {
namespace {

// What a worker adds to a step: a command and its answer; the same if it must be woken; and, once
// there is a worker on every core, the switches between one of them and the caller.
constexpr Seconds kPost(0.25e-6), kWakeUp(5e-6), kSwitches(4e-6);

/// 0 if the variable has no positive number.
uint32_t number_in(const char* variable) {
  const char* text = std::getenv(variable);
  const long number = text != nullptr ? std::strtol(text, nullptr, 10) : 0;
  return static_cast<uint32_t>(std::clamp(number, 0L, 1L << 30));
}

/// The tasks that srun has started on this node, or 0. Slurm's other counts are set in a batch
/// script too, which is one process.
uint32_t slurm_tasks() {
  const char* counts = std::getenv("SLURM_STEP_TASKS_PER_NODE");  // "2(x3),1" is 2, 2, 2, 1
  // A shell from `srun --pty` has all the cores, whatever the count.
  if (counts == nullptr || std::getenv("SLURM_PTY_PORT") != nullptr) return 0;
  long node = number_in("SLURM_NODEID");
  std::istringstream items(counts);
  for (std::string item; std::getline(items, item, ',');) {
    char* rest = nullptr;
    const long tasks = std::strtol(item.c_str(), &rest, 10);
    const bool repeats = std::string_view(rest).starts_with("(x");
    node -= repeats ? std::max(std::strtol(rest + 2, nullptr, 10), 1L) : 1;
    if (node < 0) return static_cast<uint32_t>(std::clamp(tasks, 0L, 1L << 30));
  }
  return 0;
}

/// The processes of one job on this machine, and the cores that they have between them.
struct LocalRanks {
  uint32_t count;
  size_t cores;  // 0 if that is not known
};

/// A launcher that may run under another comes first.
std::optional<LocalRanks> local_ranks() {
  // One of several torchruns on a node has only a part of the job's cores.
  if (const uint32_t count = number_in("LOCAL_WORLD_SIZE")) {
    return LocalRanks{count, os::launchers_cores("LOCAL_WORLD_SIZE").size()};
  }
  const auto ranks = [](uint32_t count, const char* variable) {
    const size_t of_job = number_in("SLURM_CPUS_ON_NODE");
    return LocalRanks{count, of_job != 0 ? of_job : os::launchers_cores(variable).size()};
  };
  for (const char* name :
       {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "MV2_COMM_WORLD_LOCAL_SIZE"}) {
    if (const uint32_t count = number_in(name)) return ranks(count, name);
  }
  if (const uint32_t count = slurm_tasks()) return ranks(count, "SLURM_STEP_TASKS_PER_NODE");
  return std::nullopt;
}

}  // namespace

uint32_t core_budget() {
  const uint32_t usable = os::usable_cores();
  const std::optional<LocalRanks> ranks = local_ranks();
  if (!ranks) return usable;
  // The launcher may have bound this rank to its share already, so divide what the job has.
  const auto of_job = static_cast<double>(ranks->cores != 0 ? ranks->cores : usable);
  const double cores = std::min(of_job, std::ceil(os::core_quota()));
  return std::clamp(static_cast<uint32_t>(cores) / ranks->count, 1U, usable);
}

bool yielding_burns_quota() {
  return os::core_quota() < static_cast<double>(os::unbound_cores().size());
}

uint32_t default_workers(uint32_t size, std::optional<Seconds> env_step, Wait wait,
                         uint32_t cores) {
  // A caller that spins needs a core too.
  const uint32_t most = std::min(wait == Wait::kSpin ? std::max(cores, 2U) - 1 : cores, size);
  const auto longest_share = [&](uint32_t workers) { return (size + workers - 1) / workers; };
  // The longest share sets the pace, so further workers that do not shorten it gain nothing.
  if (!env_step) return (size + longest_share(most) - 1) / longest_share(most);
  const auto step_time = [&](uint32_t workers) {
    const Seconds each = wait == Wait::kSleep ? kWakeUp : kPost;
    return *env_step * longest_share(workers) + each * workers +
           (workers >= cores ? kSwitches : Seconds());
  };
  uint32_t best = 1;
  for (uint32_t workers = 2; workers <= most; ++workers) {
    if (step_time(workers) < step_time(best)) best = workers;
  }
  return best;
}

std::vector<shm::WaitPolicy> wait_policies(const Transport& transport, const Sharing& sharing,
                                           Wait wait) {
  require(wait <= Wait::kSleep, "there is no such way to wait");
  require(
      wait != Wait::kSpin || transport.kind() != Transport::Kind::kRemote,
      "a pool on other machines cannot spin: a round trip to them is far longer than a wake-up");
  std::vector<shm::WaitPolicy> policies(transport.nodes().back().workers.end());
  if (transport.kind() != Transport::Kind::kProcesses) return policies;

  const auto [before, after] = sharing.neighbours;
  const size_t workers = before + policies.size() + after;
  // A spin would starve another process if the workers and the caller outnumber the cores.
  auto first_stage = workers + 1 > core_budget() ? shm::WaitStage::kYield : shm::WaitStage::kSpin;
  // Between a relay's steps lies a round trip to the caller, whose carrier may need the cores.
  if (sharing.relayed || wait == Wait::kSleep) first_stage = shm::WaitStage::kSleep;
  const std::vector<int> cores = os::unbound_cores();
  const bool even = os::current_core() >= 0 && cores.size() > 1 && workers % cores.size() == 0;
  for (size_t i = 0; i < policies.size(); ++i) {
    policies[i] = {first_stage, wait == Wait::kSpin, workers > cores.size(),
                   even ? cores[(before + i) % cores.size()] : -1};
  }
  return policies;
}

}  // namespace ringstep::internal
