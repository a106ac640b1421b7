#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "numpy.hpp"
#include "ringstep/engine/spec.hpp"

namespace ringstep::python {

/// A Gymnasium space's nesting, from a ringstep._codec.space_tree.Node. The slow cases of reading a
/// node's value, with their error messages, are that object's methods.
///
/// The caller and all workers have the keys of env 0's spaces, in one order, and look each value up
/// by them. So leaves that travel by value need no names.
struct SpaceTree {
  enum class Kind { kTensor, kValue, kDict, kTuple };

  SpaceTree(nb::handle node, const std::vector<TensorSpec>& tensors);

  bool is_leaf() const { return kind == Kind::kTensor || kind == Kind::kValue; }

  /// Calls `visit(leaf, part)` for each leaf's part of `value`, in the order of the space.
  template <class Visit>
  void split(nb::handle value, Visit&& visit) const {
    if (is_leaf()) return visit(*this, value);
    for (size_t i = 0; i < children.size(); ++i) children[i].split(child_of(value, i), visit);
  }

  /// The reverse: nests what `make(leaf)` returns.
  template <class Make>
  nb::object join(Make&& make) const {
    if (is_leaf()) return make(*this);
    if (kind == Kind::kDict) {
      nb::dict dict;
      for (size_t i = 0; i < children.size(); ++i) dict[keys[i]] = children[i].join(make);
      return dict;
    }
    nb::object tuple = own(PyTuple_New(std::ssize(children)));
    for (size_t i = 0; i < children.size(); ++i) {
      PyTuple_SET_ITEM(tuple.ptr(), i, children[i].join(make).release().ptr());
    }
    return tuple;
  }

  /// Whether `value` has the very types and shapes that it would come back with from its tensors:
  /// `alone`, as a final observation does, or else stacked with others.
  bool keeps_its_types(nb::handle value, bool alone) const;

  nb::object node;
  Kind kind;
  size_t tensor = 0;  // its index in the spec
  TensorSpec spec;
  size_t count = 0;              // of the tensor's elements
  size_t value_leaves = 0;       // at and below this node
  bool has_own_batches = false;  // whether a space here or below has a batch format of its own
  std::vector<nb::object> keys;
  std::vector<SpaceTree> children;

 private:
  using Places = std::unordered_map<std::string_view, size_t>;  // of tensors, by name

  SpaceTree(nb::handle node, const std::vector<TensorSpec>& tensors, const Places& places);

  static Places places_of(const std::vector<TensorSpec>& tensors);
  nb::object child_of(nb::handle value, size_t index) const;
};

}  // namespace ringstep::python
