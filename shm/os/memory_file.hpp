// Files in memory, which processes share by inheriting a handle. All of these throw Refused.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "shm/os/handle.hpp"

namespace ringstep::os {

/// An empty file, which can only be mapped. Nothing remains of it after its last user. On Linux it
/// cannot shrink under a mapping.
Handle anonymous_file(const char* label);

/// Offsets into a file are multiples of this, which is a whole number of pages on every system.
inline constexpr size_t kMappingUnit = size_t{64} << 10;

/// Gives a part of a file real memory, so that no later access to it can fault.
void allocate(const Handle& file, size_t bytes, size_t offset = 0);
/// Takes the memory of a mapped part back from every process, if the system can. It does not throw.
void deallocate(std::span<std::byte> mapping);

size_t size_of_file(const Handle& file);

/// A part of the file, mapped until the last copy of the pointer goes. The handle may close.
///
/// On Windows each part is an object of its own, which lasts while some process has it mapped. So
/// all must map a part with the extent that it was allocated with, or a beginning of the first
/// part.
std::shared_ptr<std::byte> map(const Handle& file, size_t bytes, size_t offset = 0);

/// Keeps a way to a file that is still empty, which closing its handle does not cut off. Only Linux
/// has one: elsewhere both functions throw, as for a closed handle.
class FileAnchor {
 public:
  explicit FileAnchor(const Handle& file);
  /// The file's first page, which may be read once the file has one.
  const std::byte* start() const;
  /// As os::map(). It may be called once.
  std::shared_ptr<std::byte> map(size_t bytes);

 private:
  [[maybe_unused]] RawHandle file_;
  std::shared_ptr<std::span<std::byte>> mapping_;
};

/// Leaves a mapping out of forked children, which would keep its memory alive.
void hide_from_forks(std::span<std::byte> mapping);

}  // namespace ringstep::os
