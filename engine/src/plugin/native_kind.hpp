#pragma once

#include <string>

#include "ringstep/engine/value.hpp"

namespace ringstep::internal {

/// What a snapshot says of a native env: `native CartPole-v1(max_episode_steps=20)`. Files hold
/// this text, so it must never change. It is the same for a config in any order, and from any
/// language.
std::string native_kind(const char* state_name, const Value& config);

}  // namespace ringstep::internal
