// Exceptions that signal handlers raise inside ringstep's own Python code.
//
// A handler can raise anything at any line, so its exception looks like one of that code's. Only
// its traceback tells them apart.
#pragma once

#include "numpy.hpp"
#include "supervise/on_exit.hpp"

namespace ringstep::python {

/// Whether it is no verdict on the work in hand; see ringstep._system.interruptions.
bool is_interruption(const nb::python_error& error);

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

/// Runs `work`, which has no side effects. If it is interrupted, it starts again, and the
/// interruption is postponed.
template <class Work>
std::invoke_result_t<Work> despite_interruption(Work&& work) {
  try {
    return work();
  } catch (nb::python_error& error) {
    if (!is_interruption(error)) throw;
    const internal::OnExit later([&] { postpone(std::move(error)); });
    return work();
  }
}

}  // namespace ringstep::python
