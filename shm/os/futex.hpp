// Sleeping on a word of memory, which may be shared between processes.
#pragma once

#include <atomic>
#include <cstdint>

#include "shm/os/clock.hpp"
#include "shm/os/handle.hpp"

namespace ringstep::os {

/// Carries wake-ups from one process to another, where a word alone cannot: an event, or a pair of
/// sockets. A process needs only the end that it uses. On Linux both are empty.
struct WakeLine {
  Handle sleeper, waker;
};

/// Throws Refused.
WakeLine make_wake_line();

/// Sleeps while `word` holds `expected`, for at most `limit`. It may return early for no reason.
/// The sleeper and its wakers name the same `line`, which may be null if they are in one process.
void futex_wait(const std::atomic<uint32_t>& word, uint32_t expected, Duration limit,
                const WakeLine* line = nullptr);

/// Wakes the one thread that may be sleeping on `word`.
void futex_wake(const std::atomic<uint32_t>& word, const WakeLine* line = nullptr);

}  // namespace ringstep::os
