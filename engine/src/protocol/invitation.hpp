#pragma once

#include <array>
#include <optional>
#include <sstream>

#include "shm/os/handle.hpp"

namespace ringstep::internal {

/// What a new worker process needs to find its pool. It must inherit all the handles.
struct Invitation {
  /// The environment variable that brings it to a spawned program, as text().
  static constexpr const char* kVariable = "RINGSTEP_WORKER";

  os::RawHandle control = -1;
  os::RawHandle data = -1;
  os::RawHandle stack = -1;   // for the stack if it crashes or hangs, and for its presence
  os::RawHandle caller = -1;  // a file in which the caller has marked its presence
  int caller_id = 0;
  // Add at the end, so that a worker of another release gets as far as the check of the version.
  os::RawHandle bell = -1;

  std::array<os::RawHandle, 5> handles() const { return {control, data, stack, caller, bell}; }

  std::string text() const {
    std::string words;
    for (const int number : {control, data, stack, caller, caller_id, bell}) {
      words += std::to_string(number) + ' ';
    }
    return words;
  }

  static std::optional<Invitation> parse(const std::string& text) {
    Invitation to;
    std::istringstream words(text);
    if (!(words >> to.control >> to.data >> to.stack >> to.caller >> to.caller_id)) return {};
    words >> to.bell;
    return to;
  }
};

}  // namespace ringstep::internal
