#pragma once

#include <array>
#include <bit>
#include <cmath>

#include "ringstep/engine/options.hpp"
#include "worker/sampler.hpp"

namespace ringstep::internal {

/// A histogram of the caller's waits, with 16 buckets to each doubling.
class Latency {
 public:
  template <class Wait>
  void measure(Wait&& wait) {
    const uint32_t weight = sampler_.weight();
    if (weight == 0) return wait();
    const os::Time start = os::Clock::now();
    wait();
    const os::Duration time = os::Clock::now() - start;
    sampler_.took(time);
    add(time, weight);
  }

  void add(os::Duration time, uint32_t weight) {
    const auto ns = std::max<uint64_t>(std::chrono::nanoseconds(time).count(), kSteps);
    const int shift = static_cast<int>(std::bit_width(ns / kSteps)) - 1;
    buckets_[shift * kSteps + (ns >> shift) - kSteps] += weight;
    count_ += weight;
    total_ += time * weight;
  }

  double total_seconds() const { return Seconds(total_).count(); }

  double percentile_seconds(double share) const {
    uint64_t below = 0;
    for (size_t i = 0; count_ > 0 && i < buckets_.size(); ++i) {
      below += buckets_[i];
      if (static_cast<double>(below) < share * static_cast<double>(count_)) continue;
      const double middle = static_cast<double>(kSteps + i % kSteps) + 0.5;
      return std::ldexp(middle, static_cast<int>(i / kSteps)) * 1e-9;
    }
    return 0;
  }

 private:
  static constexpr size_t kSteps = 16;

  Sampler sampler_;
  std::array<uint64_t, 60 * kSteps> buckets_{};
  uint64_t count_ = 0;
  os::Duration total_{};
};

}  // namespace ringstep::internal
