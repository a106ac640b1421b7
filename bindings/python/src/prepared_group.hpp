#pragma once

#include "numpy.hpp"
#include "worker/env_group.hpp"

namespace ringstep::python {

/// The envs of a built-in plug-in that needs things of Python's before its first step.
/// `prepare(config)` takes and gives bytes, as internal::Prepare does. `local`: the envs run in the
/// caller. Call it with the interpreter lock held.
std::unique_ptr<internal::EnvGroup> make_prepared_group(const std::string& id, nb::callable prepare,
                                                        bool local);

}  // namespace ringstep::python
