// How many workers a pool gets, and where they run.
#pragma once

#include "transport/transport.hpp"

namespace ringstep::internal {

/// The cores that a pool may fill: the usable ones, or this rank's share of them under MPI,
/// torchrun or srun.
uint32_t core_budget();

/// For a relay's workers. Several nodes may be on one machine, and must then share its cores.
struct Sharing {
  bool relayed = false;
  Neighbours neighbours;
};

/// How each of a transport's workers should wait. The caller waits as the first does. They have
/// home cores only if they fill the cores evenly.
std::vector<shm::WaitPolicy> wait_policies(const Transport& transport, const Sharing& sharing);

}  // namespace ringstep::internal
