// The parts of memory_file.hpp and scratch_file.hpp that differ between kernels.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "shm/os/memory_file.hpp"
#include "shm/os/posix/kernel.hpp"
#include "shm/os/scratch_file.hpp"

namespace ringstep::os {

Handle anonymous_file(const char* label) {
  const int fd = memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (fd < 0) refuse("create shared memory", errno);
  Handle file(fd);
  if (fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK) != 0) refuse("seal shared memory", errno);
  return file;
}

Handle scratch_file(const char* label) { return anonymous_file(label); }

void allocate(const Handle& file, size_t bytes, size_t offset) {
  const RawHandle raw = file.checked();
  require_size_allowed(offset + bytes);
  // A signal undoes a whole call of fallocate. Under a profiler's timer a large one would never
  // finish, so allocate in pieces.
  constexpr size_t kPiece = size_t{1} << 20;
  for (size_t done = 0; done < bytes;) {
    const size_t piece = std::min(kPiece, bytes - done);
    if (fallocate(raw, 0, static_cast<off_t>(offset + done), static_cast<off_t>(piece)) == 0) {
      done += piece;
    } else if (errno != EINTR) {
      refuse("allocate " + std::to_string(bytes) + " bytes of shared memory", errno);
    }
  }
}

void deallocate(std::span<std::byte> mapping) {
  madvise(mapping.data(), mapping.size(), MADV_REMOVE);
}

FileAnchor::FileAnchor(const Handle& file) : file_(file.get()) {
  const auto page = static_cast<size_t>(getpagesize());
  void* start = mmap(nullptr, page, PROT_READ | PROT_WRITE, MAP_SHARED, file.checked(), 0);
  if (start == MAP_FAILED) refuse("map shared memory", errno);
  const auto unmap = [](std::span<std::byte>* mapping) {
    munmap(mapping->data(), mapping->size());
    delete mapping;
  };
  mapping_ = {new std::span(static_cast<std::byte*>(start), page), unmap};
}

const std::byte* FileAnchor::start() const { return mapping_->data(); }

std::shared_ptr<std::byte> FileAnchor::map(size_t bytes) {
  void* start = mremap(mapping_->data(), mapping_->size(), bytes, MREMAP_MAYMOVE);
  if (start == MAP_FAILED)
    refuse("map " + std::to_string(bytes) + " bytes of shared memory", errno);
  *mapping_ = {static_cast<std::byte*>(start), bytes};
  return {mapping_, mapping_->data()};
}

void hide_from_forks(std::span<std::byte> mapping) {
  madvise(mapping.data(), mapping.size(), MADV_DONTFORK);
}

void seal(const Handle& file) {
  if (fcntl(file.checked(), F_ADD_SEALS, F_SEAL_GROW | F_SEAL_WRITE) != 0) {
    refuse("seal shared memory", errno);
  }
}

bool is_sealed(RawHandle file) {
  const int seals = fcntl(file, F_GET_SEALS);
  return seals >= 0 && (seals & F_SEAL_WRITE) != 0;
}

}  // namespace ringstep::os
