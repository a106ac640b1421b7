#include "numpy.hpp"

#include <algorithm>
#include <cstring>

namespace ringstep::python {
namespace {

constexpr std::array<int, kDTypeCount> kTypeNumbers = {
    NPY_BOOL,   NPY_INT8,   NPY_INT16,  NPY_INT32, NPY_INT64,   NPY_UINT8,
    NPY_UINT16, NPY_UINT32, NPY_UINT64, NPY_HALF,  NPY_FLOAT32, NPY_FLOAT64};

/// Borrowed; built-in descriptors live for ever.
PyArray_Descr* descriptor(DType dtype) {
  static const auto descriptors = [] {
    std::array<PyArray_Descr*, kDTypeCount> all{};
    std::ranges::transform(kTypeNumbers, all.begin(),
                           [](int n) { return PyArray_DescrFromType(n); });
    return all;
  }();
  return descriptors[static_cast<size_t>(dtype)];
}

nb::object new_array(DType dtype, Shape shape, void* data) {
  Py_INCREF(descriptor(dtype));
  return own(PyArray_NewFromDescr(&PyArray_Type, descriptor(dtype), static_cast<int>(shape.size()),
                                  reinterpret_cast<const npy_intp*>(shape.data()), nullptr, data,
                                  data != nullptr ? NPY_ARRAY_CARRAY : 0, nullptr));
}

}  // namespace

std::optional<DType> array_dtype(nb::handle object) {
  if (!PyArray_CheckExact(object.ptr()) || PyArray_ISBYTESWAPPED(as_array(object))) {
    return std::nullopt;
  }
  const int number = PyArray_TYPE(as_array(object));
  for (int code = kDTypeCount - 1; code >= 0; --code) {
    if (kTypeNumbers[code] == number) return static_cast<DType>(code);
  }
  return std::nullopt;
}

bool has_plain_dtype(nb::handle array, DType dtype) {
  return PyArray_DESCR(as_array(array)) == descriptor(dtype);
}

nb::object contiguous(nb::handle array) {
  if (PyArray_IS_C_CONTIGUOUS(as_array(array))) return nb::borrow(array);
  return own(PyArray_NewCopy(as_array(array), NPY_CORDER));
}

std::optional<Scalar> as_scalar(nb::handle object) {
  for (int code = kDTypeCount - 1; code >= 0; --code) {
    const auto dtype = static_cast<DType>(code);
    // In each of these scalars, the value follows the PyObject header.
    if (Py_TYPE(object.ptr()) == descriptor(dtype)->typeobj) return Scalar{dtype, object.ptr() + 1};
  }
  return std::nullopt;
}
static_assert(offsetof(PyDoubleScalarObject, obval) == sizeof(PyObject) &&
              offsetof(PyBoolScalarObject, obval) == sizeof(PyObject));

nb::object empty_array(DType dtype, Shape shape) { return new_array(dtype, shape, nullptr); }

nb::object zero_array(DType dtype, Shape shape) {
  nb::object array = empty_array(dtype, shape);
  std::memset(data_of(array), 0, PyArray_NBYTES(as_array(array)));
  return array;
}

nb::object copied_array(DType dtype, Shape shape, const void* data) {
  nb::object array = empty_array(dtype, shape);
  if (const size_t bytes = PyArray_NBYTES(as_array(array)))
    std::memcpy(data_of(array), data, bytes);
  return array;
}

nb::object borrowed_array(DType dtype, Shape shape, void* data, nb::handle owner) {
  nb::object array = new_array(dtype, shape, data);
  if (PyArray_SetBaseObject(as_array(array), owner.inc_ref().ptr()) != 0) throw nb::python_error();
  return array;
}

nb::object make_scalar(DType dtype, const void* data) {
  if (dtype == DType::kInt64) {  // A Discrete action. PyArray_Scalar would look for its type again.
    nb::object scalar = own(PyArrayScalar_New(Int64));
    std::memcpy(&PyArrayScalar_VAL(scalar.ptr(), Int64), data, sizeof(int64_t));
    return scalar;
  }
  uint64_t aligned = 0;
  std::memcpy(&aligned, data, size_of(dtype));
  return own(PyArray_Scalar(&aligned, descriptor(dtype), nullptr));
}

nb::object none_array(size_t size) {
  const auto length = static_cast<npy_intp>(size);
  return own(PyArray_EMPTY(1, &length, NPY_OBJECT, 0));
}

void set_object(nb::handle array, size_t index, nb::object item) {
  Py_XDECREF(std::exchange(data_of<PyObject*>(array)[index], item.release().ptr()));
}

}  // namespace ringstep::python
