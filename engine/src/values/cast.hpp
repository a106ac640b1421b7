#pragma once

#include <optional>
#include <string>

#include "ringstep/engine/dtype.hpp"

namespace ringstep::internal {

/// Converts `count` elements, which need no alignment. Floats may be rounded to floats; nothing
/// else may change its value. Stops at the first element that would, and returns its index.
/// Only a float16 becomes a float16.
std::optional<size_t> checked_cast(const void* source, DType from, void* target, DType to,
                                   size_t count);

double element_as_double(const void* data, DType dtype, size_t index);

/// The shortest text that reads back as `number`.
std::string format_number(double number);

}  // namespace ringstep::internal
