#include "shm/os/futex.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

namespace ringstep::os {

WakeLine make_wake_line() { return {}; }

void futex_wait(const std::atomic<uint32_t>& word, uint32_t expected, Duration limit,
                const WakeLine* /*line*/) {
  const int64_t ns = std::max<int64_t>(std::chrono::nanoseconds(limit).count(), 0);
  const timespec time{ns / 1'000'000'000, ns % 1'000'000'000};
  syscall(SYS_futex, &word, FUTEX_WAIT, expected, &time, nullptr, 0);
}

void futex_wake(const std::atomic<uint32_t>& word, const WakeLine* /*line*/) {
  syscall(SYS_futex, &word, FUTEX_WAKE, 1, nullptr, nullptr, 0);
}

}  // namespace ringstep::os
