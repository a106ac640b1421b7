#include "shm/os/handle.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace ringstep::os {

void refuse(const std::string& what, int error) {
  std::string text = "cannot " + what + ": " + std::generic_category().message(error);
  rlimit limit{};
  if (error == EMFILE && getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    text += " (the limit is " + std::to_string(limit.rlim_cur) +
            " and each worker takes 2; raise `ulimit -n` or use fewer workers)";
  }
  throw Refused(text);
}

Handle::Handle(RawHandle raw) : raw_(raw) {
  // A daemon may have closed its standard streams; a worker would then print into a segment.
  if (raw < 0 || raw > STDERR_FILENO) return;
  raw_ = fcntl(raw, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  const int error = errno;
  close(raw);
  if (raw_ < 0) refuse("open a descriptor", error);
}

Handle::~Handle() {
  if (raw_ >= 0) close(raw_);
}

void stop_inheritance(RawHandle raw) { fcntl(raw, F_SETFD, FD_CLOEXEC); }

}  // namespace ringstep::os
