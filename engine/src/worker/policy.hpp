#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "protocol/range.hpp"
#include "ringstep/engine/spec.hpp"

namespace ringstep::internal {

/// Chooses the actions of one worker's envs in a rollout, with no round trip to the caller. It sees
/// only tensors, so it serves every kind of env. It lives for one rollout.
class Policy {
 public:
  virtual ~Policy() = default;

  /// Both have an array for each tensor, in the spec's type and with a row for each env. `step`
  /// counts from 0, but a replacement worker's policy starts at the step that was lost. If it
  /// throws, the worker leaves the rollout.
  virtual void act(uint32_t step, const void* const* observations, void* const* actions) = 0;
};

/// Makes the policy for these envs of the pool, from the bytes in RolloutRequest::policy. The spec
/// outlives it.
using MakePolicy = std::function<std::unique_ptr<Policy>(std::string_view description,
                                                         const Spec& spec, Range envs)>;

}  // namespace ringstep::internal
