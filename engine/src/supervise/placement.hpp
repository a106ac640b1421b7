// How many workers a pool gets, and where they run.
#pragma once

#include "transport/transport.hpp"

namespace ringstep::internal {

/// The cores that a pool may fill: the usable ones, or this rank's share of them under MPI,
/// torchrun or srun.
uint32_t core_budget();

/// Whether a cgroup's quota is less than the cores that this process may run on. Cores are then
/// often idle, so a yield returns at once. Once the quota is spent the whole group stands still.
bool yielding_burns_quota();

/// For a pool of `size` envs whose user has not chosen. `env_step` is about how long one step of
/// one env takes, if that is known.
uint32_t default_workers(uint32_t size, std::optional<Seconds> env_step, Wait wait,
                         uint32_t cores = core_budget());

/// For a relay's workers. Several nodes may be on one machine, and must then share its cores.
struct Sharing {
  bool relayed = false;
  Neighbours neighbours;
};

/// How each of a transport's workers should wait. The caller waits as the first does. They have
/// home cores only if they fill the cores evenly.
std::vector<shm::WaitPolicy> wait_policies(const Transport& transport, const Sharing& sharing,
                                           Wait wait);

}  // namespace ringstep::internal
