#pragma once

#include <memory>

#include "worker/env_group.hpp"

namespace ringstep::internal {

/// Envs behind a table of C callbacks: `table`, or that of the plug-in at `path`, loaded at start.
std::unique_ptr<EnvGroup> make_native_group(const ringstep_env* table);
std::unique_ptr<EnvGroup> make_plugin_group(std::string path);

}  // namespace ringstep::internal
