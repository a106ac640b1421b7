#pragma once

#include <cstdint>
#include <string>

namespace ringstep::internal {

/// Envs, or workers, whose numbers follow each other.
struct Range {
  uint32_t first = 0;
  uint32_t count = 0;

  uint32_t end() const { return first + count; }
  bool contains(uint32_t number) const { return number - first < count; }
  bool operator==(const Range&) const = default;
};

/// "env 2", or "envs 0-7".
inline std::string name_envs(Range envs) {
  if (envs.count == 1) return "env " + std::to_string(envs.first);
  return "envs " + std::to_string(envs.first) + '-' + std::to_string(envs.end() - 1);
}

}  // namespace ringstep::internal
