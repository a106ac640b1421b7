// NumPy's C API, which makes an array several times faster than the buffer protocol does.
#pragma once

#include <nanobind/nanobind.h>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL ringstep_numpy_api
#ifndef RINGSTEP_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "ringstep/engine/dtype.hpp"
#include "ringstep/env.h"

namespace ringstep::python {

namespace nb = nanobind;

using Shape = std::span<const int64_t>;
static_assert(sizeof(npy_intp) == sizeof(int64_t));  // On macOS they are two types.

/// Takes a new reference from the C API, and throws if it is null.
inline nb::object own(PyObject* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(object);
}

inline PyArrayObject* as_array(nb::handle array) {
  return reinterpret_cast<PyArrayObject*>(array.ptr());
}
template <class T = void>
T* data_of(nb::handle array) {
  return static_cast<T*>(PyArray_DATA(as_array(array)));
}
inline Shape shape_of(nb::handle array) {
  return {reinterpret_cast<const int64_t*>(PyArray_DIMS(as_array(array))),
          static_cast<size_t>(PyArray_NDIM(as_array(array)))};
}
inline std::string_view view_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
inline nb::bytes to_bytes(std::string_view text) { return nb::bytes(text.data(), text.size()); }

/// The element type of a plain ndarray, if the engine knows it.
std::optional<DType> array_dtype(nb::handle object);
/// Whether an array has NumPy's own descriptor of this type.
bool has_plain_dtype(nb::handle array, DType dtype);
/// The array itself, or a copy that is in row-major order.
nb::object contiguous(nb::handle array);

/// A NumPy scalar of a type that the engine knows.
struct Scalar {
  DType dtype;
  const void* data;
};
std::optional<Scalar> as_scalar(nb::handle object);

/// `shape` with a first axis of `rows`.
class BatchShape {
 public:
  BatchShape(size_t rows, Shape shape) : size_(shape.size() + 1) {
    axes_[0] = static_cast<int64_t>(rows);
    std::copy(shape.begin(), shape.end(), axes_.begin() + 1);
  }
  operator Shape() const { return {axes_.data(), size_}; }

 private:
  std::array<int64_t, RINGSTEP_MAX_RANK + 1> axes_;
  size_t size_;
};

nb::object empty_array(DType dtype, Shape shape);
nb::object zero_array(DType dtype, Shape shape);
nb::object copied_array(DType dtype, Shape shape, const void* data);
/// Views `data`, and keeps `owner` alive.
nb::object borrowed_array(DType dtype, Shape shape, void* data, nb::handle owner);
nb::object make_scalar(DType dtype, const void* data);

/// An object array full of None, and a way to fill it that never unpacks a sequence.
nb::object none_array(size_t size);
void set_object(nb::handle array, size_t index, nb::object item);

}  // namespace ringstep::python
