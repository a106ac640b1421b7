#include "shm/os/clock.hpp"

namespace ringstep::os {

Time coarse_now() { return std::chrono::floor<CoarseTick>(Clock::now()); }

}  // namespace ringstep::os
