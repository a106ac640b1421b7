#pragma once

#include <algorithm>
#include <optional>

#include "ringstep/engine/options.hpp"
#include "shm/os/clock.hpp"

namespace ringstep::internal {

/// Measures time against a limit, from its first reading on. The clock runs on while a job is
/// suspended, and all that shows of that is a long gap between two readings. So no gap counts for
/// more than a tenth of the limit.
class Stopwatch {
 public:
  static Seconds longest_gap(Seconds limit) {
    constexpr Seconds kUsualGap = std::chrono::milliseconds(20);
    return std::max(limit / 10, kUsualGap);
  }

  Seconds read(os::Time now, Seconds limit) {
    counted_ += std::min<Seconds>(now - last_.value_or(now), longest_gap(limit));
    last_ = now;
    return counted_;
  }

 private:
  std::optional<os::Time> last_;
  Seconds counted_{};
};

}  // namespace ringstep::internal
