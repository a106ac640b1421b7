// How many workers a pool gets, and where they run.
#pragma once

#include <cstdint>

#include "shm/os/handle.hpp"

namespace ringstep::internal {

/// The cores that a pool may fill: the usable ones, or under MPI this rank's share of them.
uint32_t core_budget();

/// The core that a worker should prefer, or -1 unless the workers fill the cores evenly.
int home_core(uint32_t worker, uint32_t workers);

/// Keeps a worker on its home core without pinning it.
///
/// With a worker for each core, the caller is one process too many, and two workers on one core
/// look as balanced to the scheduler as any other split, at half the speed. Pinning would cure that
/// too, but an env's threads and children would inherit the single core.
class Home {
 public:
  explicit Home(int core) : core_(core) {}

  void return_if_away();

 private:
  int core_;
  shm::Time next_move_{};
};

}  // namespace ringstep::internal
