// Copies what an env has returned into a row.
#pragma once

#include <algorithm>
#include <cstring>
#include <functional>

#include "space_tree.hpp"
#include "values/cast.hpp"

namespace ringstep::python {

/// Copies the values that envs usually give; false for any other, or one that does not fit.
inline bool copy_quickly(nb::handle value, DType dtype, Shape shape, size_t count, void* target) {
  using internal::checked_cast;
  if (const auto given = array_dtype(value)) {
    // With a predicate this is a loop, which for so few axes is quicker than a call of memcmp.
    if (!std::ranges::equal(shape_of(value), shape, std::equal_to<int64_t>())) return false;
    if (*given == dtype && count != 0 && PyArray_IS_C_CONTIGUOUS(as_array(value))) {
      std::memcpy(target, data_of(value), count * size_of(dtype));
      return true;
    }
    return !checked_cast(data_of(contiguous(value)), *given, target, dtype, count);
  }
  if (!shape.empty()) return false;
  PyObject* raw = value.ptr();
  if (PyFloat_CheckExact(raw)) {
    const double number = PyFloat_AS_DOUBLE(raw);
    return !checked_cast(&number, DType::kFloat64, target, dtype, 1);
  }
  if (PyLong_Check(raw)) {
    int overflow = 0;
    const int64_t number = PyLong_AsLongLongAndOverflow(raw, &overflow);
    return overflow == 0 && !checked_cast(&number, DType::kInt64, target, dtype, 1);
  }
  const auto scalar = as_scalar(value);
  return scalar && !checked_cast(scalar->data, scalar->dtype, target, dtype, 1);
}

inline void copy_tensor(const SpaceTree& leaf, nb::handle value, void* target) {
  const auto copy = [&](nb::handle source) {
    return copy_quickly(source, leaf.spec.dtype, leaf.spec.shape, leaf.count, target);
  };
  if (!copy(value) && !copy(leaf.node.attr("coerce")(value))) {
    throw std::logic_error("a converted value still does not fit its space");
  }
}

}  // namespace ringstep::python
