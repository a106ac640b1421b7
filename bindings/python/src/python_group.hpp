#pragma once

#include "numpy.hpp"
#include "worker/env_group.hpp"

namespace ringstep::python {

/// Gymnasium envs. `host` is a ringstep._host.Host, which builds them and serves their rare calls;
/// the steps are made from here. Create and destroy it with the interpreter lock held.
std::unique_ptr<internal::EnvGroup> make_python_group(nb::object host);

}  // namespace ringstep::python
