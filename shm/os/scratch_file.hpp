// Files without a name that are written as files are, and which processes share by inheriting a
// handle. All of these throw Refused.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "shm/os/handle.hpp"

namespace ringstep::os {

/// An empty file. Nothing remains of it after its last user.
Handle scratch_file(const char* label);

/// Writes to a file, which grows as needed.
void write_at(const Handle& file, size_t offset, std::span<const std::byte> bytes);
/// From now on write_at() refuses. On Linux, nobody can change the file in any other way either.
void seal(const Handle& file);
/// Maps all `bytes` of a sealed file. A page that is written becomes this mapping's own copy.
std::shared_ptr<std::byte> map_privately(RawHandle file, size_t bytes);

/// The last 16 KiB of what was written to the file from `offset` on, which it advances.
/// Nothing if the handle is not intact.
std::string read_new_text(const Handle& file, size_t& offset);

}  // namespace ringstep::os
