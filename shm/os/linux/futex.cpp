#include "shm/os/futex.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

namespace ringstep::shm {
namespace {

// futex_waitv, stated here because older kernel headers lack it.
constexpr long kWaitManyCall = 449;
constexpr size_t kMostWords = 128;
constexpr uint32_t kWordOf32Bits = 2;
struct WaitEntry {
  uint64_t expected;
  uint64_t address;
  uint32_t flags;
  uint32_t reserved;
};

constexpr Duration kPartialWatch = std::chrono::microseconds(200);
std::atomic<bool> can_wait_on_many{true};

timespec to_timespec(Duration time) {
  const int64_t ns = std::max<int64_t>(std::chrono::nanoseconds(time).count(), 0);
  return {ns / 1'000'000'000, ns % 1'000'000'000};
}

bool wait_on_many(std::span<const FutexWait> waits, Duration limit) {
  std::array<WaitEntry, kMostWords> entries;
  const size_t count = std::min(waits.size(), kMostWords);
  for (size_t i = 0; i < count; ++i) {
    entries[i] = {waits[i].expected, reinterpret_cast<uintptr_t>(waits[i].word), kWordOf32Bits, 0};
  }
  if (count < waits.size()) limit = std::min(limit, kPartialWatch);
  const timespec until = to_timespec((Clock::now() + limit).time_since_epoch());
  return syscall(kWaitManyCall, entries.data(), count, 0, &until, CLOCK_MONOTONIC) >= 0 ||
         errno == EAGAIN || errno == ETIMEDOUT || errno == EINTR;
}

}  // namespace

void futex_wait(std::span<const FutexWait> waits, Duration limit) {
  if (waits.empty()) return;
  if (waits.size() > 1) {
    if (can_wait_on_many.load(std::memory_order_relaxed) && wait_on_many(waits, limit)) return;
    can_wait_on_many.store(false, std::memory_order_relaxed);
    limit = std::min(limit, kPartialWatch);
  }
  const timespec time = to_timespec(limit);
  syscall(SYS_futex, waits[0].word, FUTEX_WAIT, waits[0].expected, &time, nullptr, 0);
}

void futex_wake(const Word& word) { syscall(SYS_futex, &word, FUTEX_WAKE, 1, nullptr, nullptr, 0); }

}  // namespace ringstep::shm
