// Exceptions that signal handlers raise inside ringstep's own Python code.
//
// A handler can raise anything at any line, so its exception looks like one of that code's. The
// difference is that it does not come again when the code is run again.
#pragma once

#include "numpy.hpp"

namespace ringstep::python {

/// Whether its type alone says that it is no verdict on the work in hand.
inline bool is_interruption(const nb::python_error& error) {
  return !error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError);
}

/// Keeps an exception that cannot be raised just now, for this thread's raise_postponed().
void postpone(nb::python_error error);
void raise_postponed();
/// Has Python raise it as it would a signal, unless raise_postponed() comes first.
void raise_postponed_soon();

/// A *stop* is an exception in an env in this process that must reach the user, even if the env's
/// result is dropped: Ctrl-C, SystemExit, or whatever follows a handler's close(). Whether `error`
/// is one, which is then kept for this thread's take_stop().
bool keep_if_stop(const nb::python_error& error);
/// The first that was kept, or None.
nb::object take_stop();
void set_closed_by_handler(bool closed);

/// Runs `work`, which can be run twice. If it raises the first time only, that exception is
/// postponed.
template <class Work>
std::invoke_result_t<Work> despite_interruption(Work&& work) {
  std::optional<nb::python_error> first;
  try {
    return work();
  } catch (nb::python_error& error) {
    first.emplace(std::move(error));
  }
  const struct Finally {
    std::optional<nb::python_error>& first;
    ~Finally() {
      if (first) postpone(std::move(*first));
    }
  } finally{first};
  try {
    return work();
  } catch (const nb::python_error& second) {
    if (second.type().is(first->type())) first.reset();
    throw;
  }
}

}  // namespace ringstep::python
