// What EnvSource shares with the Python binding.
#pragma once

#include "ringstep/engine/env_source.hpp"
#include "transport/local_transport.hpp"

namespace ringstep::internal {

/// The worker for a built-in env or a plug-in. Throws Error if either cannot be found.
WorkerProgram plugin_program(const std::string& name, const char* default_runtime_dir);

}  // namespace ringstep::internal
