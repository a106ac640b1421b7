#pragma once

#include "shm/os/clock.hpp"

namespace ringstep::internal {

/// Chooses what to time. Reading the clock would show in a step of under a microsecond, so quick
/// steps are timed one in kStride, and each such sample stands for that many.
class Sampler {
 public:
  /// How many events this one stands for; 0 if it is not to be timed.
  uint32_t weight() { return --countdown_ == 0 ? (countdown_ = stride_) : 0; }

  void took(os::Duration time) {
    if (time < kQuick) {
      // The first events are all timed, so that a short run has figures too.
      if (quick_samples_ < kStride) ++quick_samples_;
    } else {
      quick_samples_ = 0;
    }
    countdown_ = stride_ = quick_samples_ == kStride ? kStride : 1;
  }

 private:
  static constexpr uint32_t kStride =
      61;  // a prime, so that samples do not line up with episode ends
  static constexpr os::Duration kQuick = std::chrono::microseconds(10);

  uint32_t stride_ = 1;
  uint32_t countdown_ = 1;
  uint32_t quick_samples_ = 0;
};

}  // namespace ringstep::internal
