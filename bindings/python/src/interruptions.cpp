#include "interruptions.hpp"

#include <memory>

namespace ringstep::python {
namespace {

/// A plain pointer, since a thread may end without the interpreter lock.
thread_local nb::python_error* postponed = nullptr;

}  // namespace

void postpone(nb::python_error error) {
  if (postponed == nullptr) postponed = new nb::python_error(std::move(error));
}

void raise_postponed() {
  if (postponed == nullptr) return;
  const std::unique_ptr<nb::python_error> error(std::exchange(postponed, nullptr));
  throw std::move(*error);
}

}  // namespace ringstep::python
