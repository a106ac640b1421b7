// Between processes a wake-up is a byte on a pair of sockets, which unlike a pipe can be told not
// to raise SIGPIPE. Inside a process it is a condition variable.
#include "shm/os/futex.hpp"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace ringstep::os {
namespace {

using namespace std::chrono_literals;

struct Bucket {
  std::mutex mutex;
  std::condition_variable woken;
};
using Buckets = std::array<Bucket, 61>;

/// Never destroyed, since threads may sleep here at exit. A fork gets new ones, which nobody holds.
Buckets* buckets = new Buckets;
[[maybe_unused]] const int kForksGetNewBuckets =
    pthread_atfork(nullptr, nullptr, [] { new (buckets) Buckets; });

Bucket& bucket_of(const std::atomic<uint32_t>& word) {
  return (*buckets)[reinterpret_cast<uintptr_t>(&word) / sizeof word % buckets->size()];
}

/// False if the line is of no use any more: its other end is gone, or other code has closed this.
bool await_byte(const Handle& socket, Duration limit) {
  if (!socket.intact()) return false;
  pollfd request{socket.get(), POLLIN, 0};
  const auto ms = std::chrono::ceil<std::chrono::milliseconds>(std::clamp<Duration>(limit, 0s, 1h));
  if (poll(&request, 1, static_cast<int>(ms.count())) <= 0) return true;
  std::array<char, 64> bytes{};
  return recv(socket.get(), bytes.data(), bytes.size(), MSG_DONTWAIT) > 0;
}

}  // namespace

WakeLine make_wake_line() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) refuse("create a bell", errno);
  for (const int end : ends) {
    stop_inheritance(end);
    fcntl(end, F_SETFL, O_NONBLOCK);
  }
  return {Handle(ends[0]), Handle(ends[1])};
}

void futex_wait(const std::atomic<uint32_t>& word, uint32_t expected, Duration limit,
                const WakeLine* line) {
  if (line == nullptr) {
    Bucket& bucket = bucket_of(word);
    std::unique_lock lock(bucket.mutex);
    if (word.load(std::memory_order_relaxed) == expected) bucket.woken.wait_for(lock, limit);
  } else if (word.load(std::memory_order_relaxed) == expected &&
             !await_byte(line->sleeper, limit)) {
    std::this_thread::sleep_for(std::min<Duration>(limit, 1ms));
  }
}

void futex_wake(const std::atomic<uint32_t>& word, const WakeLine* line) {
  if (line == nullptr) {
    Bucket& bucket = bucket_of(word);
    const std::lock_guard lock(bucket.mutex);
    bucket.woken.notify_all();
  } else if (line->waker.intact()) {
    send(line->waker.get(), "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);  // A full line wakes as it is.
  }
}

}  // namespace ringstep::os
