#pragma once

#include "numpy.hpp"
#include "worker/env_group.hpp"

namespace ringstep::python {

/// Gymnasium envs. `envs` is a ringstep._worker.envs.PythonEnvs, which builds them and serves their
/// rare calls; the steps are made from here. Create and destroy it with the interpreter lock held.
std::unique_ptr<internal::EnvGroup> make_python_group(nb::object envs);

}  // namespace ringstep::python
