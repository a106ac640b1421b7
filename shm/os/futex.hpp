// Sleeping on a word of shared memory. A wait may end early: on a signal, or for no reason.
#pragma once

#include <span>

#include "shm/layout.hpp"
#include "shm/os/handle.hpp"

namespace ringstep::shm {

struct FutexWait {
  const Word* word;
  uint32_t expected;
};

/// Sleeps while every word holds its expected value, for at most `limit`. Before Linux 5.16, and
/// beyond 128 words, it watches only some, and so returns within a fraction of a millisecond.
void futex_wait(std::span<const FutexWait> waits, Duration limit);

void futex_wake(const Word& word);

}  // namespace ringstep::shm
