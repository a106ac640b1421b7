#pragma once

#include <string>
#include <vector>

#include "ringstep/engine/dtype.hpp"

namespace ringstep {

/// What a tensor's elements mean, numbered as in ringstep/env.h.
enum class TensorKind : uint8_t { kBox, kDiscrete, kBinary };

/// One tensor of one env's observation or action.
struct TensorSpec {
  /// Empty for a lone tensor. The leaves of a nested Python space are named by path: "arm/0".
  std::string name;
  DType dtype = DType::kFloat32;
  TensorKind kind = TensorKind::kBox;
  std::vector<int64_t> shape;
  /// One bound for all elements, or one for each.
  std::vector<double> low, high;

  size_t count() const {
    size_t elements = 1;
    for (const int64_t axis : shape) elements *= static_cast<size_t>(axis);
    return elements;
  }
  size_t bytes() const { return count() * size_of(dtype); }
};

/// What one env takes and gives.
struct Spec {
  std::vector<TensorSpec> observations;
  std::vector<TensorSpec> actions;
  /// Empty for one reward a step.
  std::vector<int64_t> reward_shape;
  /// Whether actions reach the env in the type that the caller gave, as they do a Python env.
  /// Otherwise they are converted and checked against the bounds of a discrete tensor.
  bool uncast_actions = false;

  size_t reward_count() const { return TensorSpec{.shape = reward_shape}.count(); }
};

}  // namespace ringstep
