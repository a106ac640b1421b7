// The quick part of ringstep._codec.passthrough: which of a drop-in's results need Python at all.
#pragma once

#include "tensor_copy.hpp"

namespace ringstep::python {

/// What a drop-in must give exactly as the env did; see the Python class of this name.
struct Preserved {
  bool types;
  bool final;
};

/// Which parts of a result fit a row. A part fits if reading it back from the row gives the same
/// as the class that the drop-in replaces would.
struct Fit {
  bool observation = true;
  bool rest = true;
};

/// `result` is the tuple that a reset or a step has returned.
inline Fit fit_of(nb::handle result, Preserved preserved, const SpaceTree& observation) {
  const auto item = [&](Py_ssize_t index) { return PyTuple_GET_ITEM(result.ptr(), index); };
  const Py_ssize_t size = PyTuple_GET_SIZE(result.ptr());
  bool rest_fits = !preserved.types || PyDict_CheckExact(item(size - 1));
  bool may_end = false;
  if (size == 5) {
    double reward = 0;
    const bool plain = PyFloat_Check(item(1)) && PyBool_Check(item(2)) && PyBool_Check(item(3));
    std::array<bool, 2> flags{item(2) == Py_True, item(3) == Py_True};
    const bool readable = plain || (copy_quickly(item(1), DType::kFloat64, {}, 1, &reward) &&
                                    copy_quickly(item(2), DType::kBool, {}, 1, flags.data()) &&
                                    copy_quickly(item(3), DType::kBool, {}, 1, &flags[1]));
    rest_fits = rest_fits && (preserved.types ? plain : readable);
    may_end = !readable || flags[0] || flags[1];
  }
  const bool observation_fits =
      (!preserved.types || observation.keeps_its_types(item(0), false)) &&
      (!preserved.final || !may_end || observation.keeps_its_types(item(0), true));
  return {observation_fits, rest_fits};
}

}  // namespace ringstep::python
