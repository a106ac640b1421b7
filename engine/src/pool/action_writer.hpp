#pragma once

#include "ringstep/engine/actions.hpp"
#include "pool/data_segment.hpp"
#include "pool/rows.hpp"

namespace ringstep::internal {

/// Checks actions and puts them in the data segment, in rows that no worker is reading. Leaves in
/// `dtypes` what Action::dtypes describes; a tensor without data goes by value.
/// Throws Error (kInvalidArgument).
void write_actions(const Results& results, const Rows& rows, std::span<const Actions> actions,
                   std::string& dtypes);

}  // namespace ringstep::internal
