// Telling whether another process still runs the program that it ran. Its id cannot tell: that
// outlasts an exec.
#pragma once

#include <memory>

#include "shm/os/handle.hpp"

namespace ringstep::os {

/// Marks a scratch_file() as this process's until the result goes, the process ends, or it calls
/// exec. Its forks and its threads make no difference, nor on Linux does the closing of handles.
/// Null where the system does not allow it, or has no exec. A file can be marked once.
std::shared_ptr<void> mark_presence(const Handle& file);

enum class Presence : uint8_t {
  kUnknown,  // the file has not been marked, or the handle is not intact
  kPresent,
  kGone,
};

/// Of the other process that marked the file.
Presence presence_in(const Handle& file);

}  // namespace ringstep::os
