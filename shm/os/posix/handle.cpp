#include "shm/os/handle.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "shm/os/fork.hpp"

namespace ringstep::os {
namespace {

#ifdef __linux__
constexpr const char* kOwnDescriptors = "/proc/self/fd";
#else
constexpr const char* kOwnDescriptors = "/dev/fd";
#endif

struct Owner {
  std::atomic<uint32_t> generation;  // 0 if no Handle owns the descriptor
  std::atomic<uint64_t> identity;
};
constinit std::array<Owner, 16384> owners{};

bool has_entry(RawHandle raw) { return raw >= 0 && std::cmp_less(raw, owners.size()); }
uint32_t this_generation() { return process_generation() + 1; }

/// What to add to an error's text, if a resource limit can cause that error and is set.
std::string limit_behind(int error) {
  const auto describe = [](auto resource, const char* rest) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::string();
    return " (the limit is " + std::to_string(limit.rlim_cur) + rest + ')';
  };
  switch (error) {
    case EMFILE:
      return describe(RLIMIT_NOFILE, "; raise `ulimit -n` or use fewer workers");
    case EFBIG:
      return describe(RLIMIT_FSIZE, " bytes, for shared memory too; raise `ulimit -f`");
    case ENOMEM:
      return describe(RLIMIT_AS, " bytes of address space; raise `ulimit -v`");
    case EAGAIN:
      return describe(RLIMIT_NPROC,
                      " processes and threads, and each worker takes 2; raise `ulimit -u` or the "
                      "container's limit, or use fewer workers");
    default:
      return {};
  }
}

}  // namespace

void refuse(const std::string& what, int error) {
  throw Refused("cannot " + what + ": " + std::generic_category().message(error) +
                limit_behind(error));
}

void refuse_closed(RawHandle raw) {
  throw Refused("other code in this process has closed descriptor " + std::to_string(raw) +
                ", which the pool needs; have it close only the descriptors that it opened");
}

uint64_t identity_of(RawHandle raw) {
  struct stat status{};
  if (fstat(raw, &status) != 0) return 0;
  return ((static_cast<uint64_t>(status.st_dev) * 0x9E3779B97F4A7C15U) ^ status.st_ino) |
         uint64_t{1} << 63;
}

Handle::Handle(RawHandle raw) : raw_(raw), generation_(this_generation()) {
  // A daemon may have closed its standard streams; a worker would then print into a segment.
  if (raw >= 0 && raw <= STDERR_FILENO) {
    raw_ = fcntl(raw, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    const int error = errno;
    close(raw);
    if (raw_ < 0) refuse("open a descriptor", error);
  }
  if (raw_ >= 0) identity_ = identity_of(raw_);
  if (has_entry(raw_)) {
    owners[raw_].identity = identity_;
    owners[raw_].generation = generation_;
  }
}

Handle::~Handle() {
  if (!intact()) return;
  if (has_entry(raw_) && !owners[raw_].generation.compare_exchange_strong(generation_, 0)) return;
  close(raw_);
}

RawHandle Handle::checked() const {
  if (!intact()) refuse_closed(raw_);
  return raw_;
}

void close_handles_of_parent(std::span<const RawHandle> taken) {
  if (process_generation() == 0) return;  // This is no fork.
  for (RawHandle raw = 0; has_entry(raw); ++raw) {
    Owner& owner = owners[raw];
    if (owner.generation == 0 || owner.generation == this_generation()) continue;
    owner.generation = 0;
    if (std::ranges::find(taken, raw) != taken.end()) continue;
    if (identity_of(raw) == owner.identity) close(raw);
  }
}

void stop_inheritance(RawHandle raw) { fcntl(raw, F_SETFD, FD_CLOEXEC); }

std::vector<RawHandle> inheritable_handles() {
  std::vector<RawHandle> handles;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(kOwnDescriptors, error), end;
       !error && entry != end; entry.increment(error)) {
    const auto raw = static_cast<int>(std::strtol(entry->path().filename().c_str(), nullptr, 10));
    if (raw > STDERR_FILENO && fcntl(raw, F_GETFD) == 0) handles.push_back(raw);
  }
  return handles;
}

}  // namespace ringstep::os
