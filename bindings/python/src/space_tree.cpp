#include "space_tree.hpp"

#include <algorithm>

namespace ringstep::python {

SpaceTree::Places SpaceTree::places_of(const std::vector<TensorSpec>& tensors) {
  Places places;
  for (size_t i = 0; i < tensors.size(); ++i) places.emplace(tensors[i].name, i);
  return places;
}

SpaceTree::SpaceTree(nb::handle source, const std::vector<TensorSpec>& tensors)
    : SpaceTree(source, tensors, places_of(tensors)) {}

SpaceTree::SpaceTree(nb::handle source, const std::vector<TensorSpec>& tensors,
                     const Places& places)
    : node(nb::borrow(source)),
      kind(nb::cast<Kind>(source.attr("kind"))),
      value_leaves(kind == Kind::kValue ? 1 : 0),
      has_own_batches(nb::cast<bool>(source.attr("has_own_batch"))) {
  for (const nb::handle key : source.attr("keys")) keys.push_back(nb::borrow(key));
  for (const nb::handle child : source.attr("children")) {
    children.push_back({child, tensors, places});
    value_leaves += children.back().value_leaves;
    has_own_batches = has_own_batches || children.back().has_own_batches;
  }
  if (kind != Kind::kTensor) return;
  const nb::bytes name(source.attr("name").attr("encode")());
  const auto place = places.find(view_of(name));
  if (place == places.end()) throw std::runtime_error("a space does not match its pool's spec");
  tensor = place->second;
  const TensorSpec& found = tensors[tensor];
  spec = {found.name, found.dtype, found.kind, found.shape};
  count = spec.count();
}

bool SpaceTree::keeps_its_types(nb::handle value, bool alone) const {
  PyObject* raw = value.ptr();
  if (kind == Kind::kValue) return true;
  if (kind == Kind::kTensor) {
    const bool as_number = spec.shape.empty() && spec.kind == TensorKind::kDiscrete;
    if (const auto dtype = array_dtype(value)) {
      return *dtype == spec.dtype && std::ranges::equal(shape_of(value), spec.shape) &&
             !(alone && as_number);
    }
    if (!spec.shape.empty()) return false;
    if (const auto scalar = as_scalar(value)) {
      return scalar->dtype == spec.dtype && (!alone || as_number);
    }
    return !alone && PyLong_CheckExact(raw) && spec.dtype == DType::kInt64;
  }
  const bool keyed = kind == Kind::kDict;
  if (!(keyed ? PyDict_CheckExact(raw) : PyTuple_CheckExact(raw)) ||
      nb::len(value) != children.size()) {
    return false;
  }
  Py_ssize_t position = 0;
  for (size_t i = 0; i < children.size(); ++i) {
    PyObject* key = nullptr;
    if (keyed && alone && PyDict_Next(raw, &position, &key, nullptr) != 0 &&
        !keys[i].equal(nb::handle(key))) {
      return false;  // It would come back in the space's order.
    }
    PyObject* item = keyed ? PyDict_GetItem(raw, keys[i].ptr()) : PyTuple_GET_ITEM(raw, i);
    if (item == nullptr || !children[i].keeps_its_types(item, alone)) return false;
  }
  return true;
}

nb::object SpaceTree::child_of(nb::handle value, size_t index) const {
  PyObject* raw = value.ptr();
  if (kind == Kind::kDict && PyDict_CheckExact(raw)) {
    if (PyObject* item = PyDict_GetItem(raw, keys[index].ptr())) return nb::borrow(item);
  } else if (kind == Kind::kTuple && PyTuple_CheckExact(raw) &&
             PyTuple_GET_SIZE(raw) == std::ssize(children)) {
    return nb::borrow(PyTuple_GET_ITEM(raw, index));
  }
  return node.attr("child_of")(value, index);
}

}  // namespace ringstep::python
