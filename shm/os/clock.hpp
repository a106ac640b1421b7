#pragma once

#include <chrono>
#include <cstdint>

namespace ringstep::os {

using Clock = std::chrono::steady_clock;
using Duration = Clock::duration;
using Time = Clock::time_point;

/// Clock::now() in ticks of a few milliseconds. On Linux it has a fifth of the cost.
Time coarse_now();

/// A tick, on a system that has no such clock of its own.
using CoarseTick = std::chrono::duration<int64_t, std::ratio<1, 250>>;

}  // namespace ringstep::os
