#pragma once

#include <array>
#include <cstdint>
#include <limits>

namespace ringstep::envs {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The values that a parameter may take. None takes a NaN.
enum class Domain {
  kFinite,
  kPositive,     // and finite
  kNonNegative,  // and finite
  kLimit,        // may be infinite
  kFlag,         // held as 0 or 1
  kChoice,       // a string, held as its index
};

// A named run of numbers in an env's array of parameters.
struct Parameter {
  const char* name;
  int slot;
  std::array<double, 3> initial;
  Domain domain = Domain::kFinite;
  const char* keyword = nullptr;  // the config key that sets it, if any
  int size = 1;                   // above 1, the value is an array
  std::array<const char*, 2> choices{};
};

}  // namespace ringstep::envs
