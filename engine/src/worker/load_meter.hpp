#pragma once

#include <utility>
#include <vector>

#include "protocol/range.hpp"
#include "shm/layout.hpp"
#include "worker/sampler.hpp"

namespace ringstep::internal {

/// Estimates a worker's time in its envs' steps and finds its slowest env, for Pool::stats.
class LoadMeter {
 public:
  LoadMeter(shm::Gauges& gauges, Range envs) : gauges_(gauges), rows_(envs) {}

  void begin() {
    weight_ = sampler_.weight();
    if (weight_ != 0) start_ = last_ = os::Clock::now();
  }

  void env_done(uint32_t env) {
    if (weight_ != 0) add_env_sample(env);
  }

  /// In place of env_done(), for envs that were all stepped in one call.
  void batch_done(uint32_t envs) {
    if (weight_ != 0) timed_envs_ = envs;
  }

  void end() {
    if (timed_envs_ == 0) return;
    const os::Duration time = os::Clock::now() - start_;
    sampler_.took(time / std::exchange(timed_envs_, 0));
    busy_ += time * weight_;
    gauges_.busy_ns.store(std::chrono::nanoseconds(busy_).count(), std::memory_order_relaxed);
    if (envs_.empty()) return;
    gauges_.slowest_row.store(rows_.first + slowest_, std::memory_order_relaxed);
    gauges_.slowest_ns.store(envs_[slowest_].mean_ns(), std::memory_order_relaxed);
  }

 private:
  struct EnvTime {
    os::Duration total{};
    uint64_t steps = 0;

    uint64_t mean_ns() const {
      return steps == 0 ? 0 : std::chrono::nanoseconds(total).count() / steps;
    }
  };

  void add_env_sample(uint32_t env) {
    const os::Time now = os::Clock::now();
    ++timed_envs_;
    envs_.resize(rows_.count);
    envs_[env].total += (now - std::exchange(last_, now)) * weight_;
    envs_[env].steps += weight_;
    if (envs_[env].mean_ns() > envs_[slowest_].mean_ns()) slowest_ = env;
  }

  shm::Gauges& gauges_;
  Range rows_;
  Sampler sampler_;
  uint32_t weight_ = 0;
  uint32_t timed_envs_ = 0;  // in this step
  os::Time start_, last_;
  os::Duration busy_{};
  std::vector<EnvTime> envs_;
  uint32_t slowest_ = 0;
};

}  // namespace ringstep::internal
