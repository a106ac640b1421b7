#pragma once

#include "protocol/command.hpp"
#include "ringstep/engine/error.hpp"

namespace ringstep::internal {

/// Error kPending, for a whole pool's step, reset or call that has not been waited for.
struct PendingError : Error {
  PendingError(Op pending, const std::string& message)
      : Error(ErrorCode::kPending, message), op(pending) {}

  Op op;
};

}  // namespace ringstep::internal
