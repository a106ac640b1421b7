#pragma once

#include <functional>

#include "ringstep/engine/env_source.hpp"
#include "worker/env_group.hpp"

namespace ringstep::internal {

/// How to start a worker. It takes the caller's surroundings as they are when it is made, so that
/// a replacement starts as the first did.
struct Launch {
  explicit Launch(std::vector<std::string> worker_command);

  std::vector<std::string> command;
  std::vector<std::string> environment;
  std::string directory;
  /// What EnvGroup::load gets in the worker that has these envs.
  std::function<std::string(uint32_t first, uint32_t count)> config;
  /// Makes the group for `num_workers=0`; empty if the envs need a process of their own.
  std::function<std::unique_ptr<EnvGroup>()> local_group;
};

}  // namespace ringstep::internal
