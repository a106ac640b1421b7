// Sleeping on a word of memory, which may be shared between processes.
#pragma once

#include <atomic>
#include <cstdint>

#include "shm/os/clock.hpp"

namespace ringstep::os {

/// Sleeps while `word` holds `expected`, for at most `limit`. It may return early for no reason.
void futex_wait(const std::atomic<uint32_t>& word, uint32_t expected, Duration limit);

/// Wakes the one thread that may be sleeping on `word`.
void futex_wake(const std::atomic<uint32_t>& word);

}  // namespace ringstep::os
