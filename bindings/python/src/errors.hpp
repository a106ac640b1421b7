#pragma once

#include "numpy.hpp"
#include "ringstep/engine/error.hpp"

namespace ringstep::python {

/// The Python exception for one of the engine's. Making it runs Python, which may raise.
nb::object to_exception(const Error& error);
/// Gives the EnvError in such an exception the other envs' results, as "batch" or "rollout".
void attach_results(nb::handle exception, const char* name, nb::handle results);
[[noreturn]] void raise_exception(nb::handle exception);
/// Raises what take_stop() gives, if anything. to_exception() gives that too, in the error's place.
void raise_stop();

/// Has nanobind raise those for whatever the engine throws.
void translate_errors();

}  // namespace ringstep::python
