// The mark is a lock, which lasts as long as the open file description that took it. Only a mapping
// that forks don't inherit refers to that description, so the lock goes with the address space.
#include "shm/os/presence.hpp"

#include <fcntl.h>
#include <sys/mman.h>

namespace ringstep::os {
namespace {

/// Added once the lock is held, to tell a lock that is gone from one that has yet to come.
constexpr int kMarked = F_SEAL_SEAL;

Presence read_lock(RawHandle file) {
  struct flock lock{.l_type = F_WRLCK};
  if (fcntl(file, F_OFD_GETLK, &lock) != 0) return Presence::kUnknown;
  return lock.l_type == F_UNLCK ? Presence::kGone : Presence::kPresent;
}

std::shared_ptr<void> lock_by_mapping(RawHandle file) {
  // Opened again, since other processes share the handle's own description.
  const Handle own(open(("/proc/self/fd/" + std::to_string(file)).c_str(), O_RDONLY | O_CLOEXEC));
  struct flock lock{.l_type = F_RDLCK};
  if (!own || fcntl(own.get(), F_OFD_SETLK, &lock) != 0) return nullptr;
  void* page = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, own.get(), 0);
  if (page == MAP_FAILED) return nullptr;
  madvise(page, 1, MADV_DONTFORK);
  return {page, [](void* mapped) { munmap(mapped, 1); }};
}

}  // namespace

std::shared_ptr<void> mark_presence(const Handle& file) {
  const int seals = fcntl(file.get(), F_GET_SEALS);
  if (seals < 0 || (seals & kMarked) != 0) return nullptr;
  std::shared_ptr<void> mark = lock_by_mapping(file.get());
  if (!mark || read_lock(file.get()) != Presence::kPresent) return nullptr;
  return fcntl(file.get(), F_ADD_SEALS, kMarked) == 0 ? mark : nullptr;
}

Presence presence_in(const Handle& file) {
  const int seals = fcntl(file.get(), F_GET_SEALS);
  if (seals < 0 || (seals & kMarked) == 0) return Presence::kUnknown;
  const Presence presence = read_lock(file.get());
  return file.intact() ? presence : Presence::kUnknown;
}

}  // namespace ringstep::os
