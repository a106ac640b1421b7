#pragma once

#include "shm/os/clock.hpp"

namespace ringstep::os {

/// How long in all a process's main thread has been ready to run and had no core. Zero where the
/// system does not say.
Duration time_without_core(int process_id);

}  // namespace ringstep::os
