#pragma once

#include "ringstep/env.h"

// About how many seconds one step of one env takes, with its share of resets. A pool's default
// number of workers follows from it, and is one for each core if a built-in env leaves it out. The
// config has not been checked. It is no part of the interface that users' plug-ins have.
extern "C" RINGSTEP_EXPORT double ringstep_step_time(const ringstep_value* config) noexcept;
