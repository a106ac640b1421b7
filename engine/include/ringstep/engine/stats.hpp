#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace ringstep {

/// Figures since a pool opened. Counts are exact. Times are in seconds, and estimated from one step
/// in 61 while steps are quicker than 10 µs.
struct Stats {
  uint64_t steps = 0;           ///< one for each env in each step
  uint64_t leased_batches = 0;  ///< handed over in their slot
  uint64_t copied_batches = 0;  ///< gathered from some envs, or copied as every slot was held
  uint32_t restarts = 0;
  double elapsed = 0;
  double env_time = 0;   ///< in envs' steps, summed over the workers
  double wait_time = 0;  ///< the caller's, for steps
  double latency_p50 = 0, latency_p99 = 0, latency_p999 = 0;  ///< of one such wait, within 4%
  std::vector<double> worker_load;      ///< each worker's share of `elapsed` spent in steps
  std::optional<uint32_t> slowest_env;  ///< unknown for envs that step as a group
  double slowest_env_time = 0;          ///< its mean step
};

}  // namespace ringstep
