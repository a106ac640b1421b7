// A rollout of T steps is one large batch. It has a DataLayout of its own, in a region, with the
// rows of T + 1 steps one after another. Step 0 only observes, and leaves its other rows unused.
//
// The command's shared argument describes a Policy; or else, unless it is empty, Action::dtypes for
// each step from 1 on. An env's own argument, unless it is empty, has Action::values for each, as
// bytes.
#pragma once

#include "protocol/command.hpp"
#include "protocol/data_layout.hpp"
#include "shm/layout.hpp"

namespace ringstep::internal {

/// The most rows, step 0 included.
inline constexpr uint64_t kMostRolloutRows = UINT32_MAX;

/// Ends an error's message. Here steps count as users count them, from 0 for the first actions.
inline std::string at_step(uint32_t step) {
  return " (at step " + std::to_string(step) + " of a rollout)";
}

/// For a segment that has the rows of so many envs.
inline DataLayout rollout_layout(const Spec& spec, const Command& command, uint32_t envs) {
  if (uint64_t{command.count} * envs > kMostRolloutRows) throw shm::Corrupt("a bad rollout");
  return {spec, command.count * envs};
}

}  // namespace ringstep::internal
