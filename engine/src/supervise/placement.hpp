// How many workers a pool gets, and where they run.
#pragma once

#include <cstdint>

#include "shm/layout.hpp"

namespace ringstep::internal {

/// The cores that a pool may fill: the usable ones, or under MPI this rank's share of them.
uint32_t core_budget();

/// How one of `workers` processes on this machine should wait. It has a home core only if the
/// workers fill the cores evenly.
shm::WaitPolicy wait_policy(uint32_t worker, uint32_t workers, uint32_t budget);

}  // namespace ringstep::internal
