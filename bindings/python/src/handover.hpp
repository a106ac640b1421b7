#pragma once

#include <functional>
#include <vector>

#include "numpy.hpp"

namespace ringstep::python {

/// The last thing that a public method does: `return handover[result]`. Until then its result is
/// pending in the engine, and the method can be interrupted and tried again.
///
/// It is a subscript because Python runs signal handlers after each call of a C function, and not
/// after an operator or a return. So no handler's exception can come between the two halves: the
/// result ceases to be pending, and the user has it.
struct Handover {
  nb::object owner;  // which `take` refers to
  std::function<void()> take = [] {};
  /// Objects, each with attributes that it gets at the same moment.
  std::vector<std::pair<nb::object, nb::dict>> changes;
};

}  // namespace ringstep::python
