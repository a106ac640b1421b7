// Files in memory, which processes share by inheriting a handle. All of these throw Refused.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "shm/os/handle.hpp"

namespace ringstep::os {

/// An empty file. It has no name, so nothing remains of it after its last user, and it cannot
/// shrink under a mapping.
Handle anonymous_file(const char* label);

/// Offsets into a file are multiples of this, which is a whole number of pages on every system.
inline constexpr size_t kMappingUnit = size_t{64} << 10;

/// Gives a part of a file real memory, so that no later access to it can fault.
void allocate(const Handle& file, size_t bytes, size_t offset = 0);
/// Takes the memory of a mapped part back, from every process. It does not throw.
void deallocate(std::span<std::byte> mapping);

size_t size_of_file(const Handle& file);

/// A part of the file, mapped until the last copy of the pointer goes. The handle may close.
std::shared_ptr<std::byte> map(const Handle& file, size_t bytes, size_t offset = 0);

/// Keeps a way to a file that is still empty, which closing its handle does not cut off.
class FileAnchor {
 public:
  explicit FileAnchor(const Handle& file);
  /// The file's first page, which may be read once the file has one.
  const std::byte* start() const { return mapping_->data(); }
  /// As os::map(). It may be called once.
  std::shared_ptr<std::byte> map(size_t bytes);

 private:
  std::shared_ptr<std::span<std::byte>> mapping_;
};

/// Leaves a mapping out of forked children, which would keep its memory alive.
void hide_from_forks(std::span<std::byte> mapping);

/// Writes to a file, which grows as needed.
void write_at(const Handle& file, size_t offset, std::span<const std::byte> bytes);
/// From now on nobody can change the file.
void seal(const Handle& file);
/// Maps all `bytes` of a sealed file. A page that is written becomes this mapping's own copy.
std::shared_ptr<std::byte> map_privately(RawHandle file, size_t bytes);

/// The last 16 KiB of what was written to the file from `offset` on, which it advances.
/// Nothing if the handle is not intact.
std::string read_new_text(const Handle& file, size_t& offset);

}  // namespace ringstep::os
