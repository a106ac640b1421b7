#include "shm/os/handle.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <ctime>
#include <system_error>

namespace ringstep::shm {

constinit ForkCounts fork_counts;

[[maybe_unused]] static const int kForksAreCounted =
    pthread_atfork([] { fork_counts.made.fetch_add(1, std::memory_order_seq_cst); }, nullptr,
                   [] { fork_counts.generation.fetch_add(1, std::memory_order_relaxed); });

void refuse(const std::string& what, int error) {
  std::string text = "cannot " + what + ": " + std::generic_category().message(error);
  rlimit limit{};
  if (error == EMFILE && getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    text += " (the limit is " + std::to_string(limit.rlim_cur) +
            " and each worker takes 2; raise `ulimit -n` or use fewer workers)";
  }
  throw Refused(text);
}

Descriptor::Descriptor(int fd) : fd_(fd) {
  // A daemon may have closed its standard streams; a worker would then print into a segment.
  if (fd < 0 || fd > STDERR_FILENO) return;
  fd_ = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  const int error = errno;
  close(fd);
  if (fd_ < 0) refuse("open a descriptor", error);
}

Descriptor::~Descriptor() {
  if (fd_ >= 0) close(fd_);
}

Time coarse_now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return Time(std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec));
}

}  // namespace ringstep::shm
