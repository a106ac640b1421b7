#pragma once

#include <memory>

#include "worker/env_group.hpp"

namespace ringstep::internal {

/// What a binding makes of a config in the worker, for a plug-in that needs things of its process.
struct Prepared {
  std::string config;                   // for the plug-in
  std::string keywords;                 // for the envs' kind in a snapshot
  std::string keywords_of_version_1;    // the same, as that version of the format has them
  std::string config_for_replacements;  // see EnvGroup
};
/// It lives as long as the envs, and may throw EnvRaised.
using Prepare = std::function<Prepared(std::string_view config)>;

/// Envs behind a table of C callbacks: `table`, or that of the plug-in at `path`, loaded at start.
std::unique_ptr<EnvGroup> make_native_group(const ringstep_env* table);
std::unique_ptr<EnvGroup> make_plugin_group(std::string path, Prepare prepare = {});

}  // namespace ringstep::internal
