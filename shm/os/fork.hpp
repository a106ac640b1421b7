// Noticing forks.
#pragma once

#include <atomic>
#include <cstdint>

namespace ringstep::os {

extern std::atomic<uint32_t> fork_depth;

/// A number that differs in a forked child. Unlike a process id, it takes no system call.
inline uint32_t process_generation() { return fork_depth.load(std::memory_order_relaxed); }

}  // namespace ringstep::os
