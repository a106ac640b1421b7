#pragma once

#include <chrono>

namespace ringstep::os {

using Clock = std::chrono::steady_clock;
using Duration = Clock::duration;
using Time = Clock::time_point;

/// Clock::now(), up to a few milliseconds late, for a fifth of the cost.
Time coarse_now();

}  // namespace ringstep::os
