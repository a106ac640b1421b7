#pragma once

#include "protocol/data_layout.hpp"
#include "protocol/rows.hpp"
#include "ringstep/engine/actions.hpp"

namespace ringstep::internal {

/// The actions of a step, for several envs.
struct StepActions {
  std::span<const Actions> tensors;
  /// For each row, the encoded parts of its action that have no tensor; or empty.
  std::span<const std::string> values;
};

/// Where actions go: env i has row `first + i` of a layout's arrays.
struct ActionRows {
  const Spec& spec;
  const DataLayout& layout;
  std::byte* base;
  size_t first = 0;
};

/// Checks actions and puts them in rows that no worker is reading. Leaves in `dtypes` what
/// Action::dtypes describes; a tensor without data goes by value. Throws Error (kInvalidArgument).
void write_actions(const ActionRows& target, const Rows& rows, std::span<const Actions> actions,
                   std::string& dtypes);

}  // namespace ringstep::internal
