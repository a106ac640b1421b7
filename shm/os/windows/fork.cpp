#include "shm/os/fork.hpp"

namespace ringstep::os {

constinit ForkCounts fork_counts;

}  // namespace ringstep::os
