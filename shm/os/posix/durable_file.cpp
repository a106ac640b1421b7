#include "shm/os/durable_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>

#include "shm/os/handle.hpp"

namespace ringstep::os {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(int error = errno) {
  throw std::system_error(error, std::generic_category());
}

void write_all(const Handle& file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(file.get(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail();
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

/// Whether the file has reached the medium. On macOS, fsync leaves it in the drive's cache.
bool flush(const Handle& file) {
#ifdef F_FULLFSYNC
  if (fcntl(file.get(), F_FULLFSYNC) == 0) return true;
  // Some file systems, such as network ones, lack it.
  if (errno != ENOTSUP && errno != ENOTTY && errno != EINVAL) return false;
#endif
  return fsync(file.get()) == 0;
}

/// So that a link stays a link, even to a file that does not exist yet.
fs::path follow_links(fs::path path) {
  for (int links = 0; fs::is_symlink(path); ++links) {
    if (links == 40) fail(ELOOP);
    path = path.parent_path() / fs::read_symlink(path);
  }
  return path;
}

}  // namespace

void replace_file(const fs::path& path, std::string_view content) {
  const fs::path target = follow_links(fs::absolute(path));
  struct stat old{};
  const bool exists = stat(target.c_str(), &old) == 0;
  // A rename would put a plain file in the place of a device or a pipe.
  if (exists && !S_ISREG(old.st_mode)) fail(S_ISDIR(old.st_mode) ? EISDIR : EINVAL);
  if (exists && access(target.c_str(), W_OK) != 0) fail();

  const fs::path temporary =
      target.parent_path() / (".ringstep-" + std::to_string(std::random_device()()) + ".tmp");
  const int raw = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (raw < 0) fail();
  try {
    const Handle file(raw);
    if (exists) fchmod(file.get(), old.st_mode & 0777);
    write_all(file, content);
    if (!flush(file) || rename(temporary.c_str(), target.c_str()) != 0) fail();
  } catch (...) {
    unlink(temporary.c_str());
    throw;
  }
  // Some file systems cannot do this, and the file is in place either way.
  const int directory = open(target.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (directory >= 0) flush(Handle(directory));
}

}  // namespace ringstep::os
