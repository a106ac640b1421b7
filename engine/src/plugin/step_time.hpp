#pragma once

#include <optional>
#include <string>

#include "ringstep/engine/options.hpp"

namespace ringstep::internal {

/// What a built-in env says that one step takes, for an encoded config; see
/// envs/common/step_time.hpp. It loads the plug-in into this process, so no user's comes here.
std::optional<Seconds> step_time(const std::string& plugin, std::string_view config);

}  // namespace ringstep::internal
