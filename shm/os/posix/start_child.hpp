#pragma once

#include <sys/types.h>

#include "shm/os/process.hpp"

namespace ringstep::os {

/// As spawn(), but gives only the child's id.
pid_t start_child(const Program& program, std::span<const RawHandle> inherited);

}  // namespace ringstep::os
