#pragma once

#include <vector>

#include "worker/sampler.hpp"
#include "shm/layout.hpp"

namespace ringstep::internal {

/// Estimates a worker's time in its envs' steps and finds its slowest env, for Pool::stats.
class LoadMeter {
 public:
  LoadMeter(shm::Gauges& gauges, uint32_t first, uint32_t count)
      : gauges_(gauges), first_(first), count_(count) {}

  void begin() {
    weight_ = sampler_.weight();
    if (weight_ != 0) start_ = last_ = shm::Clock::now();
  }

  void env_done(uint32_t env) {
    if (weight_ != 0) add_env_sample(env);
  }

  void end(uint32_t envs) {
    if (weight_ == 0) return;
    const shm::Duration time = shm::Clock::now() - start_;
    sampler_.took(time / envs);
    busy_ += time * weight_;
    gauges_.busy_ns.store(std::chrono::nanoseconds(busy_).count(), std::memory_order_relaxed);
    if (envs_.empty()) return;
    gauges_.slowest_row.store(first_ + slowest_, std::memory_order_relaxed);
    gauges_.slowest_ns.store(envs_[slowest_].mean_ns(), std::memory_order_relaxed);
  }

 private:
  struct EnvTime {
    shm::Duration total{};
    uint64_t steps = 0;

    uint64_t mean_ns() const {
      return steps == 0 ? 0 : std::chrono::nanoseconds(total).count() / steps;
    }
  };

  void add_env_sample(uint32_t env) {
    const shm::Time now = shm::Clock::now();
    envs_.resize(count_);
    envs_[env].total += (now - std::exchange(last_, now)) * weight_;
    envs_[env].steps += weight_;
    if (envs_[env].mean_ns() > envs_[slowest_].mean_ns()) slowest_ = env;
  }

  shm::Gauges& gauges_;
  uint32_t first_, count_;
  Sampler sampler_;
  uint32_t weight_ = 0;
  shm::Time start_, last_;
  shm::Duration busy_{};
  std::vector<EnvTime> envs_;
  uint32_t slowest_ = 0;
};

}  // namespace ringstep::internal
