// Files in memory, which processes share by inheriting a handle. All of these throw Refused.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "shm/os/handle.hpp"

namespace ringstep::os {

/// An empty file. It has no name, so nothing remains of it after its last user, and it cannot
/// shrink under a mapping.
Handle anonymous_file(const char* label);

/// Gives an empty file `bytes` of real memory, so that no later access to it can fault.
void allocate(const Handle& file, size_t bytes);

size_t size_of_file(const Handle& file);

/// The file's first `bytes`, mapped until the last copy of the pointer goes. The handle may close.
std::shared_ptr<std::byte> map(const Handle& file, size_t bytes);

/// The last 16 KiB of what was written to the file from `offset` on, which it advances.
std::string read_new_text(const Handle& file, size_t& offset);

}  // namespace ringstep::os
