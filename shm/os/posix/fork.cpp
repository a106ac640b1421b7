#include "shm/os/fork.hpp"

#include <pthread.h>

namespace ringstep::os {

constinit ForkCounts fork_counts;

[[maybe_unused]] static const int kForksAreCounted =
    pthread_atfork([] { fork_counts.made.fetch_add(1, std::memory_order_seq_cst); }, nullptr,
                   [] { fork_counts.generation.fetch_add(1, std::memory_order_relaxed); });

}  // namespace ringstep::os
