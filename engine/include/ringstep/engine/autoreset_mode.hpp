#pragma once

#include <cstdint>

namespace ringstep {

/// What a vector env does when an episode ends.
enum class AutoresetMode : uint8_t {
  /// The next step ignores its action, resets, and gives reward 0.
  kNextStep,
  /// The same step resets; the last observation and info come as the final ones.
  kSameStep,
  /// The env is parked: it repeats its observation and flags, with reward 0, until it is reset.
  kDisabled,
};

}  // namespace ringstep
