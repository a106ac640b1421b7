#include "errors.hpp"

#include <nanobind/stl/optional.h>

#include "interruptions.hpp"
#include "pool/pending_error.hpp"
#include "protocol/env_errors.hpp"
#include "protocol/failure.hpp"
#include "shm/os/handle.hpp"

namespace ringstep::python {
namespace {

nb::module_ engine_errors() { return nb::module_::import_("ringstep._codec.engine_errors"); }

/// The fields of a _Failure in that module.
nb::tuple failure_of(const EnvError& error, size_t envs) {
  const EnvFailure& failure = error.failure();
  return nb::make_tuple(error.env_index(), envs, to_bytes(error.operation()), error.kind(),
                        to_bytes(failure.traceback), to_bytes(failure.exception));
}

void set_error(const Error& error) {
  try {
    const nb::object exception = to_exception(error);
    PyErr_SetObject(exception.type().ptr(), exception.ptr());
  } catch (nb::python_error& meanwhile) {
    meanwhile.restore();
  }
}

void translate(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    set_error(error);
  } catch (const os::Refused& refused) {
    set_error({ErrorCode::kResource, refused.what()});
  }
}

nb::object own_exception(const Error& error) {
  const nb::module_ errors = engine_errors();
  if (const auto* env = dynamic_cast<const EnvError*>(&error)) {
    nb::list failures;
    if (const auto* several = dynamic_cast<const internal::EnvErrors*>(env)) {
      for (const auto& [first, envs] : several->groups()) {
        failures.append(failure_of(first, envs.size()));
      }
    } else {
      failures.append(failure_of(*env, 1));
    }
    return errors.attr("from_envs")(to_bytes(error.what()), failures);
  }
  if (const auto* pending = dynamic_cast<const internal::PendingError*>(&error)) {
    return nb::module_::import_("ringstep._errors")
        .attr("AlreadyPending")(error.what(),
                                pending->op == internal::Op::kCall ? "call" : name_of(pending->op));
  }
  return errors.attr("from_engine")(error.code(), to_bytes(error.what()), error.env_index());
}

}  // namespace

nb::object to_exception(const Error& error) {
  nb::object exception = own_exception(error);
  const nb::object stop = take_stop();
  if (stop.is_none()) return exception;
  return engine_errors().attr("stopped")(stop, exception);
}

void attach_results(nb::handle exception, const char* name, nb::handle results) {
  engine_errors().attr("env_error_in")(exception).attr(name) = results;
}

void raise_stop() {
  if (const nb::object stop = take_stop(); !stop.is_none()) raise_exception(stop);
}

void raise_exception(nb::handle exception) {
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
  throw nb::python_error();
}

void translate_errors() { nb::register_exception_translator(&translate); }

}  // namespace ringstep::python
