#include "shm/os/held_path.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "shm/os/posix/kernel.hpp"

namespace ringstep::os {
namespace {

struct stat status_of(const Handle& file) {
  struct stat status{};
  fstat(file.get(), &status);
  return status;
}

std::pair<int64_t, int64_t> version_of(const Handle& file) {
  const struct stat status = status_of(file);
#ifdef __APPLE__
  const timespec written = status.st_mtimespec;
#else
  const timespec written = status.st_mtim;
#endif
  return {status.st_size, written.tv_sec * 1'000'000'000 + written.tv_nsec};
}

bool names(const std::string& path, const Handle& file) {
  const struct stat held = status_of(file);
  struct stat named{};
  return path.starts_with('/') && stat(path.c_str(), &named) == 0 && named.st_dev == held.st_dev &&
         named.st_ino == held.st_ino;
}

}  // namespace

HeldPath::HeldPath(std::string path)
    : original_(std::move(path)),
      handle_(open(original_.c_str(), kOpenToHold | O_CLOEXEC)),
      version_(version_of(handle_)) {}

std::string HeldPath::locate() const {
  if (!handle_.intact() || names(original_, handle_)) return original_;
  const std::string link = link_to(handle_);
  if (link.empty()) return original_;
  std::error_code ignored;
  const std::string renamed = std::filesystem::read_symlink(link, ignored).string();
  return names(renamed, handle_) ? renamed : link;
}

bool HeldPath::out_of_reach() const { return handle_.intact() && !names(locate(), handle_); }

bool HeldPath::removed() const { return handle_.intact() && status_of(handle_).st_nlink == 0; }

bool HeldPath::rewritten() const { return handle_.intact() && version_of(handle_) != version_; }

}  // namespace ringstep::os
