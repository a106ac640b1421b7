#pragma once

#include <algorithm>

#include "numpy.hpp"

namespace ringstep::python {

/// Whether nobody else can reach this object, and it is as a new array of that shape would be. The
/// user may have changed an array's shape, type and flags in place.
inline bool is_as_new(nb::handle object, Shape shape) {
  constexpr int kFlags = NPY_ARRAY_CARRAY | NPY_ARRAY_OWNDATA;
  return Py_REFCNT(object.ptr()) == 1 && PyArray_CheckExact(object.ptr()) &&
         reinterpret_cast<PyArrayObject_fields*>(object.ptr())->weakreflist == nullptr &&
         PyArray_CHKFLAGS(as_array(object), kFlags) &&
         std::ranges::equal(shape_of(object), shape, std::equal_to());  // The default calls memcmp.
}

/// Keeps the arrays that it has given, and gives one again once nothing else refers to it, as
/// Python's `zip` does with its tuple. It keeps two, since a loop holds one result while it gets
/// the next.
class KeptArrays {
 public:
  /// One of so many elements: from `make()`, or an earlier one with whatever it holds.
  template <class Make>
  nb::object take(int type_number, size_t size, Make&& make) {
    nb::object array = std::move(given_[oldest_]);
    if (!array.is_valid() || !is_as_new(array, BatchShape(size, {})) ||
        PyArray_TYPE(as_array(array)) != type_number) {
      array.reset();
      array = make();
    }
    given_[std::exchange(oldest_, 1 - oldest_)] = array;
    return array;
  }

 private:
  std::array<nb::object, 2> given_;
  size_t oldest_ = 0;
};

}  // namespace ringstep::python
