#include "interruptions.hpp"

#include <memory>

namespace ringstep::python {
namespace {

// Plain pointers, since a thread may end without the interpreter lock.
thread_local nb::python_error* postponed = nullptr;
thread_local PyObject* stop = nullptr;
thread_local bool closed_by_handler = false;

int raise_as_pending_call(void* /*unused*/) {
  try {
    raise_postponed();
    return 0;
  } catch (nb::python_error& error) {
    error.restore();
    return -1;
  }
}

}  // namespace

bool is_interruption(const nb::python_error& error) {
  const nb::module_ rule = nb::module_::import_("ringstep._system.interruptions");
  return nb::cast<bool>(rule.attr("is_interruption")(error.value()));
}

void postpone(nb::python_error error) {
  if (postponed == nullptr) postponed = new nb::python_error(std::move(error));
}

void raise_postponed() {
  if (postponed == nullptr) return;
  const std::unique_ptr<nb::python_error> error(std::exchange(postponed, nullptr));
  throw std::move(*error);
}

void raise_postponed_soon() {
  if (postponed != nullptr) Py_AddPendingCall(&raise_as_pending_call, nullptr);
}

bool keep_if_stop(const nb::python_error& error) {
  if (error.matches(PyExc_Exception) && !closed_by_handler) return false;
  if (stop != nullptr) return stop == error.value().ptr();
  stop = error.value().inc_ref().ptr();
  return true;
}

nb::object take_stop() {
  return stop == nullptr ? nb::none() : nb::steal(std::exchange(stop, nullptr));
}

void set_closed_by_handler(bool closed) { closed_by_handler = closed; }

}  // namespace ringstep::python
