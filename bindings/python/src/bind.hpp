// The parts of the module.
#pragma once

#include "numpy.hpp"

namespace ringstep::python {

void bind_enums(nb::module_& module);
/// Program and Cluster, which say where workers run; and Stream and Relay, which join machines.
void bind_transports(nb::module_& module);
void bind_memory(nb::module_& module);
void bind_global_generators(nb::module_& module);
void bind_handover(nb::module_& module);
void bind_pool(nb::module_& module);
void bind_view(nb::module_& module);
void bind_snapshot(nb::module_& module);
void bind_rollout(nb::module_& module);

}  // namespace ringstep::python
