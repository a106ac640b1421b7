#pragma once

#include <cstdint>
#include <vector>

namespace ringstep::internal {

/// What the seeds of replacement workers follow from. A snapshot holds it, so that the same faults
/// give the same run after a resume too.
struct RecoverySeeds {
  uint64_t seed = 0;               // of the last seeded reset of all envs
  std::vector<uint32_t> restarts;  // of each worker
};

}  // namespace ringstep::internal
