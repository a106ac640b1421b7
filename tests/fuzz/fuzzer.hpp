#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "ringstep/engine/error.hpp"
#include "shm/layout.hpp"

namespace ringstep::fuzz {

inline void require(bool condition) {
  if (!condition) std::abort();
}

/// Each target defines this. It may refuse its input as the engine would, and fail in no other way.
void read(std::string_view bytes);

}  // namespace ringstep::fuzz

// NOLINTNEXTLINE(misc-definitions-in-headers): each target is a program of its own.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    ringstep::fuzz::read({reinterpret_cast<const char*>(data), size});
  } catch (const ringstep::Error&) {
    return 0;
  } catch (const ringstep::shm::Corrupt&) {
    return 0;
  }
  return 0;
}
