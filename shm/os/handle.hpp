// Descriptors, clocks, forks, and the two ways in which this layer fails.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace ringstep::shm {

using Clock = std::chrono::steady_clock;
using Duration = Clock::duration;
using Time = Clock::time_point;

/// Shared memory holds something that its protocol never writes.
struct Corrupt : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The system refused memory, a descriptor or a process.
struct Refused : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Throws Refused: "cannot <what>: <reason>", with the limit if descriptors ran out.
[[noreturn]] void refuse(const std::string& what, int error);

/// Owns a file descriptor, which is never one of the standard three.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd);
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

/// Clock::now(), up to a few milliseconds late, for a fifth of the cost.
Time coarse_now();

struct ForkCounts {
  std::atomic<uint32_t> made{0};
  std::atomic<uint32_t> generation{0};
};
extern ForkCounts fork_counts;

/// The forks that this process has made since it loaded ringstep. Spawning does not count.
inline uint32_t forks_made() { return fork_counts.made.load(std::memory_order_seq_cst); }

/// A number that differs in a forked child. Unlike getpid(), it takes no system call.
inline uint32_t process_generation() {
  return fork_counts.generation.load(std::memory_order_relaxed);
}

}  // namespace ringstep::shm
