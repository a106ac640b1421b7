// The mark is a record lock. Forks do not inherit it, and it ends when its process closes the file,
// as exec does.
#include "shm/os/presence.hpp"

#include <fcntl.h>
#include <sys/stat.h>

namespace ringstep::os {
namespace {

/// Added to the mode once the lock is held, to tell a lock that is gone from one yet to come.
constexpr mode_t kMarked = S_IXUSR;

bool is_marked(RawHandle file) {
  struct stat status{};
  return fstat(file, &status) == 0 && (status.st_mode & kMarked) != 0;
}

struct flock whole_file(short type) {
  struct flock lock{};
  lock.l_type = type;
  return lock;
}

}  // namespace

std::shared_ptr<void> mark_presence(const Handle& file) {
  if (!file.intact() || is_marked(file.get())) return nullptr;
  const auto own = std::make_shared<Handle>(fcntl(file.get(), F_DUPFD_CLOEXEC, 0));
  struct flock lock = whole_file(F_RDLCK);
  if (fcntl(own->get(), F_SETLK, &lock) != 0) return nullptr;
  return fchmod(own->get(), S_IRUSR | S_IWUSR | kMarked) == 0 ? own : nullptr;
}

Presence presence_in(const Handle& file) {
  struct flock lock = whole_file(F_WRLCK);
  if (!is_marked(file.get()) || fcntl(file.get(), F_GETLK, &lock) != 0 || !file.intact()) {
    return Presence::kUnknown;
  }
  return lock.l_type == F_UNLCK ? Presence::kGone : Presence::kPresent;
}

}  // namespace ringstep::os
