#pragma once

#include <span>
#include <string_view>

#include "ringstep/engine/spec.hpp"
#include "ringstep/engine/value.hpp"

namespace ringstep::internal {

/// `nesting`: see EnvGroup::nesting.
Value spec_to_value(const Spec& spec, const std::string& nesting = {});
std::string nesting_in(const Value& value);

/// Throws Error (kInvalidArgument) unless the value is a possible spec.
Spec spec_from_value(const Value& value);

/// An image's bounds can be as large as the image, and workers need only the shapes.
Spec without_bounds(Spec spec);

/// Throws Error (kInvalidArgument), saying what is impossible about it.
void validate(const Spec& spec);

/// The names, types and shapes, as text. Envs can share a pool if this is the same.
std::string describe_shapes(const Spec& spec);

/// `observation["depth"]`, or `observation` for a tensor without a name.
std::string tensor_label(std::string_view role, const TensorSpec& tensor);

/// As Python prints it: "(4,)".
std::string format_shape(std::span<const int64_t> shape);

}  // namespace ringstep::internal
