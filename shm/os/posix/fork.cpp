#include "shm/os/fork.hpp"

#include <pthread.h>

namespace ringstep::os {

constinit std::atomic<uint32_t> fork_depth{0};

[[maybe_unused]] static const int kForksAreCounted =
    pthread_atfork(nullptr, nullptr, [] { fork_depth.fetch_add(1, std::memory_order_relaxed); });

}  // namespace ringstep::os
