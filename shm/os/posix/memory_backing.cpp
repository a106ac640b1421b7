// The parts of memory_file.hpp and scratch_file.hpp that differ between kernels.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <random>

#include "shm/os/memory_file.hpp"
#include "shm/os/posix/kernel.hpp"
#include "shm/os/scratch_file.hpp"

namespace ringstep::os {
namespace {

/// -1 on macOS, where such an object can be sized only once, and cannot be written to.
int open_shared_memory([[maybe_unused]] const std::string& name) {
#ifdef __APPLE__
  return -1;
#else
  const int fd = shm_open(('/' + name).c_str(), O_RDWR | O_CREAT | O_EXCL, 0600);
  if (fd >= 0) shm_unlink(('/' + name).c_str());
  return fd;
#endif
}

/// For macOS, and for a sandbox that has no /dev/shm.
int open_temporary_file(const std::string& name) {
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(error);
  if (error) refuse("create shared memory in the temporary directory", error.value());
  const int fd = open((folder / name).c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (fd < 0) refuse("create shared memory in " + folder.string(), errno);
  unlink((folder / name).c_str());
  return fd;
}

/// Returns an error number.
int extend(const Handle& file, size_t offset, size_t bytes) {
#ifdef F_PREALLOCATE
  // On macOS, ftruncate alone makes a hole, and a store into that crashes once the disk is full.
  const auto size = static_cast<off_t>(size_of_file(file));
  const auto end = static_cast<off_t>(offset + bytes);
  if (end <= size) return 0;
  fstore_t more{F_ALLOCATEALL, F_PEOFPOSMODE, 0, end - size, 0};
  if (fcntl(file.get(), F_PREALLOCATE, &more) == 0) {
    return ftruncate(file.get(), end) == 0 ? 0 : errno;
  }
  if (errno != ENOTSUP && errno != ENOTTY && errno != EINVAL) return errno;
  // This file system reserves only what is written.
  const std::string zeros(end - size, 0);
  const ssize_t count = pwrite(file.get(), zeros.data(), zeros.size(), size);
  if (count < 0) return errno;
  return count == end - size ? 0 : EINTR;
#else
  return posix_fallocate(file.get(), static_cast<off_t>(offset), static_cast<off_t>(bytes));
#endif
}

}  // namespace

Handle anonymous_file(const char* label) {
  std::random_device random;
  const std::string name = label + ('-' + std::to_string(uint64_t{random()} << 32 | random()));
  const int fd = open_shared_memory(name);
  return Handle(fd >= 0 ? fd : open_temporary_file(name));
}

Handle scratch_file(const char* label) { return anonymous_file(label); }

void allocate(const Handle& file, size_t bytes, size_t offset) {
  file.checked();
  require_size_allowed(offset + bytes);
  // A signal undoes a whole call, so under a profiler's timer a large one would never finish.
  constexpr size_t kPiece = size_t{1} << 20;
  for (size_t done = 0; done < bytes;) {
    const size_t piece = std::min(kPiece, bytes - done);
    const int error = extend(file, offset + done, piece);
    if (error != 0 && error != EINTR) {
      refuse("allocate " + std::to_string(bytes) + " bytes of shared memory in /dev/shm or TMPDIR",
             error);
    }
    if (error == 0) done += piece;
  }
}

// POSIX cannot punch a hole. The next part that is allocated there uses the memory again.
void deallocate(std::span<std::byte> /*mapping*/) {}

FileAnchor::FileAnchor(const Handle& file) : file_(file.get()) {}
const std::byte* FileAnchor::start() const { refuse_closed(file_); }
std::shared_ptr<std::byte> FileAnchor::map(size_t /*bytes*/) { refuse_closed(file_); }

void hide_from_forks(std::span<std::byte> /*mapping*/) {}

// The mode is only a mark: it does not bind those who have the file open.
void seal(const Handle& file) {
  if (fchmod(file.checked(), S_IRUSR) != 0) refuse("seal shared memory", errno);
}

bool is_sealed(RawHandle file) {
  struct stat status{};
  return fstat(file, &status) == 0 && status.st_nlink == 0 && (status.st_mode & 0777) == S_IRUSR;
}

}  // namespace ringstep::os
