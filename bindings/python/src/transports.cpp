#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <filesystem>

#include "api/env_source.hpp"
#include "bind.hpp"
#include "gil.hpp"
#include "interruptions.hpp"
#include "prepared_group.hpp"
#include "python_group.hpp"
#include "shm/os/path.hpp"
#include "supervise/relay.hpp"
#include "transport/stream_transport.hpp"

namespace ringstep::python {
namespace {

using internal::Cluster;
using internal::Relay;
using internal::Stream;
using internal::WorkerProgram;

/// `make_envs()` gives the PythonEnvs for `num_workers=0`.
auto group_maker(nb::callable make_envs) {
  return [make = share(std::move(make_envs))] {
    const HeldGil lock;
    return make_python_group((*make)());
  };
}

/// A path, an argument or a variable, in the system's bytes, which need not be UTF-8.
std::string system_text(nb::handle text) {
  PyObject* bytes = nullptr;
  if (PyUnicode_FSConverter(text.ptr(), static_cast<void*>(&bytes)) == 0) throw nb::python_error();
  return std::string(view_of(nb::steal<nb::bytes>(bytes)));
}

std::vector<std::string> system_texts(const std::vector<nb::str>& texts) {
  std::vector<std::string> converted(texts.size());
  std::ranges::transform(texts, converted.begin(), system_text);
  return converted;
}

WorkerProgram python_program(const std::vector<nb::str>& command,
                             const std::vector<nb::str>& variables,
                             const std::vector<os::RawHandle>& handles, nb::callable make_envs) {
  return {internal::spawner(system_texts(command), internal::Keep::kNothing,
                            system_texts(variables), handles),
          group_maker(std::move(make_envs))};
}

/// An interpreter that serves the built-in env `id`. `make_prepare()` is for `num_workers=0`.
WorkerProgram prepared_program(const std::vector<nb::str>& command,
                               const std::vector<nb::str>& variables, const std::string& id,
                               nb::callable make_prepare) {
  return {
      internal::spawner(system_texts(command), internal::Keep::kNothing, system_texts(variables)),
      [id, make = share(std::move(make_prepare))] {
        const HeldGil lock;
        return make_prepared_group(id, nb::cast<nb::callable>((*make)()), true);
      }};
}

/// Calls Python for the engine, and turns an OSError into os::Refused. An OSError that has no errno
/// and is not ringstep's, such as a bare TimeoutError, came from a signal handler and passes as it
/// is.
template <class Call>
auto translating_os_errors(Call&& call) {
  const HeldGil lock;
  try {
    return call();
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_OSError)) throw;
    const nb::object ours = nb::module_::import_("ringstep._errors").attr("Error");
    if (!error.matches(ours) && error.value().attr("errno").is_none()) throw;
    const nb::bytes text(nb::str(error.value()).attr("encode")("utf-8", "backslashreplace"));
    throw os::Refused(std::string(view_of(text)));
  }
}

/// Calls Python from a destructor, so a handler's exception is raised at the next opportunity.
template <class Call>
void without_throwing(Call&& call) {
  const HeldGil lock;
  try {
    despite_interruption(call);
  } catch (nb::python_error& error) {
    is_interruption(error) ? postpone(std::move(error)) : error.discard_as_unraisable("ringstep");
  }
  raise_postponed_soon();
}

/// `start(handles, caller_id, first, count, directory)` starts the worker of those envs, which must
/// give the first two to WorkerProcess. It returns the process's id, and its os::CollectStatus.
/// `directory` is a path to where the pool's first worker started.
WorkerProgram started_by(nb::callable start, nb::callable make_envs) {
  const auto start_and_adopt =
      [call = share(std::move(start)), directory = std::shared_ptr<internal::WorkingDirectory>()](
          const internal::Invitation& invitation, internal::Range envs) mutable {
        if (!directory) {
          std::error_code ignored;
          directory = std::make_shared<internal::WorkingDirectory>(
              os::to_text(std::filesystem::current_path(ignored)));
        }
        return translating_os_errors([&] {
          const nb::object started = (*call)(invitation.handles(), invitation.caller_id, envs.first,
                                             envs.count, to_bytes(directory->locate()));
          return os::adopt(nb::cast<int>(started[0]),
                           [collect = share(nb::cast<nb::callable>(started[1]))] {
                             std::optional<int> status;
                             without_throwing([&] { nb::try_cast((*collect)(), status); });
                             return status;
                           });
        });
      };
  return {start_and_adopt, group_maker(std::move(make_envs))};
}

/// `shares`: each node's number of envs and of workers, and its machine's name.
/// `connect` raises OSError to refuse.
void init_cluster(Cluster* self,
                  const std::vector<std::tuple<uint32_t, uint32_t, std::string>>& shares,
                  nb::callable connect, nb::callable disconnect) {
  Cluster& cluster = *new (self) Cluster;
  internal::Node node;
  for (const auto& [envs, workers, machine] : shares) {
    node = {{node.envs.end(), envs}, {node.workers.end(), std::clamp(workers, 1U, envs)}};
    for (size_t i = 0; i < cluster.nodes.size(); ++i) {
      if (std::get<std::string>(shares[i]) != machine) continue;
      node.neighbours.before += cluster.nodes[i].workers.count;
      cluster.nodes[i].neighbours.after += node.workers.count;
    }
    cluster.nodes.push_back(node);
  }
  cluster.connect = [call = share(std::move(connect))](uint32_t index,
                                                       const std::shared_ptr<Stream>& stream) {
    translating_os_errors([&] { (*call)(index, stream); });
  };
  cluster.disconnect = [call = share(std::move(disconnect))](uint32_t index) {
    without_throwing([&] { (*call)(index); });
  };
}

}  // namespace

void bind_transports(nb::module_& module) {
  nb::class_<WorkerProgram>(module, "Program")
      .def_static("python", &python_program)
      .def_static("prepared", &prepared_program)
      .def_static("started_by", &started_by)
      .def_static(
          "plugin",
          [](const nb::str& name) { return internal::plugin_program(system_text(name), ""); })
      .def_static("executable", [](const std::vector<nb::str>& command) {
        return WorkerProgram{internal::spawner(system_texts(command))};
      });

  nb::class_<Cluster>(module, "Cluster").def("__init__", &init_cluster);

  nb::class_<Stream>(module, "Stream")
      .def("next_message",
           [](Stream& stream) {
             const auto message = without_gil([&] { return stream.next_message(); });
             return message ? std::optional(to_bytes(*message)) : std::nullopt;
           })
      .def("mark_sent", &Stream::mark_sent)
      .def("deliver",
           [](Stream& stream, const nb::bytes& reply) { stream.deliver(view_of(reply)); })
      .def("fail", &Stream::fail)
      .def_prop_ro("caller_awaits_batch", &Stream::caller_awaits_batch);

  nb::class_<Relay>(module, "Relay")
      .def(nb::init<WorkerProgram>())
      .def("exchange", [](Relay& relay, const nb::bytes& message) {
        return to_bytes(
            without_gil([&, bytes = view_of(message)] { return relay.exchange(bytes); }));
      });
}

}  // namespace ringstep::python
