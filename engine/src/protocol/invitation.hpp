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
  // The worker's ends of the two bells' lines, if the system has such.
  os::RawHandle sleep_line = -1;
  os::RawHandle wake_line = -1;

  using Handles = std::array<os::RawHandle, 7>;
  Handles handles() const { return {control, data, stack, caller, bell, sleep_line, wake_line}; }

  std::string text() const {
    std::string words;
    for (const int number :
         {control, data, stack, caller, caller_id, bell, sleep_line, wake_line}) {
      words += std::to_string(number) + ' ';
    }
    return words;
  }

  static std::optional<Invitation> parse(const std::string& text) {
    Invitation to;
    std::istringstream words(text);
    if (!(words >> to.control >> to.data >> to.stack >> to.caller >> to.caller_id)) return {};
    words >> to.bell >> to.sleep_line >> to.wake_line;
    return to;
  }
};

}  // namespace ringstep::internal
