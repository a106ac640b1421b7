#pragma once

#include "pool/data_segment.hpp"
#include "pool/rows.hpp"
#include "ringstep/engine/actions.hpp"

namespace ringstep::internal {

/// Checks actions and puts them in the data segment, in rows that no worker is reading. Leaves in
/// `dtypes` what Action::dtypes describes; a tensor without data goes by value.
/// Throws Error (kInvalidArgument).
void write_actions(const DataSegment& data, const Rows& rows, std::span<const Actions> actions,
                   std::string& dtypes);

}  // namespace ringstep::internal
