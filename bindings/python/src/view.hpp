#pragma once

#include "numpy.hpp"

namespace ringstep::python {

/// Adds View: one autoreset mode on a pool, which all of Python's env classes step through.
void bind_view(nb::module_& module);

}  // namespace ringstep::python
