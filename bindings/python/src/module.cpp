// ringstep._core. It is private: the package's classes are the API.
#define RINGSTEP_IMPORTS_NUMPY
#include "numpy.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/typing.h>
#include <numpy/random/distributions.h>

#include "bind.hpp"
#include "errors.hpp"
#include "object_reader.hpp"
#include "object_writer.hpp"
#include "prepared_group.hpp"
#include "python_group.hpp"
#include "shm/os/process.hpp"
#include "shm/os/this_process.hpp"
#include "supervise/placement.hpp"
#include "worker/worker_process.hpp"

namespace ringstep::python {
namespace {

/// For a process that Program.started_by started.
void init_invited(internal::WorkerProcess* self, internal::Invitation::Handles handles,
                  int caller_id) {
  const auto [control, data, stack, caller, bell, sleep_line, wake_line] = handles;
  new (self) internal::WorkerProcess(
      {control, data, stack, caller, caller_id, bell, sleep_line, wake_line});
}

void serve(internal::WorkerProcess& process, nb::object python_envs) {
  const auto envs = make_python_group(std::move(python_envs));
  const nb::gil_scoped_release released;  // The envs' own threads run while we wait.
  process.serve(*envs);
}

void serve_prepared(internal::WorkerProcess& process, const std::string& id, nb::callable prepare) {
  const auto envs = make_prepared_group(id, std::move(prepare), false);
  const nb::gil_scoped_release released;
  process.serve(*envs);
}

void bind(nb::module_& module) {
  using namespace nb::literals;
  if (_import_array() < 0) throw nb::python_error();
  // A pool that a user leaves open at exit is no leak of ours to print.
  nb::set_leak_warnings(false);
  translate_errors();
  module.attr("version") = RINGSTEP_VERSION;
  bind_enums(module);
  bind_transports(module);
  bind_memory(module);
  bind_global_generators(module);
  bind_handover(module);
  bind_pool(module);
  bind_view(module);
  bind_snapshot(module);
  bind_rollout(module);
  nb::class_<internal::WorkerProcess>(module, "WorkerProcess")
      .def(nb::init<>())
      .def("__init__", &init_invited)
      .def_prop_ro("stack_file",
                   [](internal::WorkerProcess& own) { return own.stack_file().get(); })
      .def("guard_stack_handlers",
           [](internal::WorkerProcess& own) { os::guard_stack_handlers(own.stack_file()); })
      .def("serve", &serve)
      .def("serve_prepared", &serve_prepared);
  // For the MuJoCo plug-ins, which are built without NumPy but must draw the numbers that it does.
  module.attr("STANDARD_NORMAL_ADDRESS") = reinterpret_cast<uintptr_t>(&random_standard_normal);
  module.attr("STACK_SIGNAL") = os::stack_signal();
  module.def("environment", [] {
    nb::list variables;
    for (const std::string& variable : os::environment()) variables.append(to_bytes(variable));
    return variables;
  });
  module.def("core_budget", &internal::core_budget);
  module.def("default_workers", [](uint32_t envs, uint32_t cores) {
    return internal::default_workers(envs, std::nullopt, Wait::kAdaptive, cores);
  });
  module.def(
      "encode",
      [](nb::handle value, nb::object hooks) {
        std::string bytes;
        ObjectWriter(std::move(hooks)).value(value, bytes);
        return to_bytes(bytes);
      },
      "value"_a.none(), "hooks"_a);
  module.def("decode", [](const nb::bytes& bytes, nb::object hooks) {
    return nb::borrow<nb::any>(ObjectReader(std::move(hooks)).read(view_of(bytes)));
  });
}

}  // namespace
}  // namespace ringstep::python

NB_MODULE(_core, module) { ringstep::python::bind(module); }
