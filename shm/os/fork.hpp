// Noticing forks. On a system without them both counts stay 0.
#pragma once

#include <atomic>
#include <cstdint>

namespace ringstep::os {

struct ForkCounts {
  std::atomic<uint32_t> made{0};
  std::atomic<uint32_t> generation{0};
};
extern ForkCounts fork_counts;

/// The forks that this process has made since it loaded ringstep. Spawning does not count.
inline uint32_t forks_made() { return fork_counts.made.load(std::memory_order_seq_cst); }

/// A number that differs in a forked child. Unlike a process id, it takes no system call.
inline uint32_t process_generation() {
  return fork_counts.generation.load(std::memory_order_relaxed);
}

}  // namespace ringstep::os
