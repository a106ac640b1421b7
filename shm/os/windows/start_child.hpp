#pragma once

#include "shm/os/process.hpp"

namespace ringstep::os {

struct Child {
  Handle process;
  Handle job;  // It kills the process and its descendants when its last handle closes.
};

/// As spawn(), but gives only the handles.
Child start_child(const Program& program, std::span<const RawHandle> inherited);

}  // namespace ringstep::os
