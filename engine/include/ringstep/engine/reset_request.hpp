#pragma once

#include <optional>
#include <vector>

#include "ringstep/engine/value.hpp"

namespace ringstep {

/// The arguments of a reset: `envs.reset({.seed = 0})`.
struct ResetRequest {
  /// Env i gets seed + i. An env without a seed goes on with its generator.
  std::optional<uint64_t> seed = {};
  /// In place of that, one for each env that is reset.
  std::vector<std::optional<uint64_t>> seeds = {};
  /// A dict, for each env.
  Value options = {};
};

}  // namespace ringstep
