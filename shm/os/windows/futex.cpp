// WaitOnAddress works inside one process only. Between processes a wake-up is an event.
#include "shm/os/futex.hpp"

#include "shm/os/windows/win32.hpp"

namespace ringstep::os {
namespace {

void* address_of(const std::atomic<uint32_t>& word) {
  return const_cast<std::atomic<uint32_t>*>(&word);
}

}  // namespace

WakeLine make_wake_line() {
  WakeLine line{own(CreateEventW(nullptr, FALSE, FALSE, nullptr))};
  line.waker = duplicate(native(line.sleeper));
  if (!line.waker) refuse_for("create a bell", GetLastError());
  return line;
}

void futex_wait(const std::atomic<uint32_t>& word, uint32_t expected, Duration limit,
                const WakeLine* line) {
  if (line == nullptr) {
    WaitOnAddress(address_of(word), &expected, sizeof expected, milliseconds(limit));
  } else if (word.load(std::memory_order_relaxed) == expected &&
             WaitForSingleObject(native(line->sleeper), milliseconds(limit)) == WAIT_FAILED) {
    Sleep(1);  // Other code has closed the handle.
  }
}

void futex_wake(const std::atomic<uint32_t>& word, const WakeLine* line) {
  if (line == nullptr) return WakeByAddressSingle(address_of(word));
  SetEvent(native(line->waker));
}

}  // namespace ringstep::os
