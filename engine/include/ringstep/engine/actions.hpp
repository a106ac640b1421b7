#pragma once

#include <iterator>

#include "ringstep/engine/dtype.hpp"

namespace ringstep {

/// Borrows one action tensor for several envs, row after row. Any element type will do if its
/// values fit the spec's.
struct Actions {
  Actions(const void* elements, DType type, size_t size)
      : data(elements), dtype(type), count(size) {}

  /// From a vector, an array, a span or a row-major Eigen object.
  template <class Array>
    requires requires(const Array& array) { std::data(array) + std::size(array); } &&
             std::is_arithmetic_v<std::remove_cvref_t<decltype(*std::data(std::declval<Array&>()))>>
  Actions(const Array& array)
      : Actions(std::data(array), dtype_of<std::remove_cvref_t<decltype(*std::data(array))>>(),
                static_cast<size_t>(std::size(array))) {
    if constexpr (requires { Array::IsRowMajor; }) {
      static_assert(Array::IsRowMajor || Array::IsVectorAtCompileTime, "one env is one row");
      static_assert(Array::InnerStrideAtCompileTime == 1 &&
                        (Array::IsVectorAtCompileTime || !requires { array.nestedExpression(); }),
                    "the rows must lie end to end: call eval() on a block");
    }
  }

  const void* data;
  DType dtype;
  size_t count;
};

}  // namespace ringstep
