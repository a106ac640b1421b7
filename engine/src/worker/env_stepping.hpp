// The part of an EnvGroup that resets, steps and observes. Any method may throw EnvRaised.
#pragma once

#include <algorithm>
#include <span>
#include <string>

#include "protocol/arguments.hpp"
#include "ringstep/env.h"

namespace ringstep::internal {

struct Ending {
  bool terminated = false;
  bool truncated = false;

  explicit operator bool() const { return terminated || truncated; }
};

inline void zero_rewards(double* rewards, size_t count) {
  if (count == 1) {
    *rewards = 0;  // The usual case needs no call of memset.
  } else {
    std::fill_n(rewards, count, 0.0);
  }
}

struct Action {
  const void* const* tensors;
  /// Empty if the tensors have the spec's types. Otherwise a DType, or kByValue, for each.
  std::string_view dtypes;
  /// The encoded parts that are not in `tensors`, in the order of the space.
  std::string_view values;

  static constexpr char kByValue = 127;
};

/// Steps all envs of a worker in one call, as a SIMD kernel or a hosted vector env does.
class BatchStepping {
 public:
  virtual ~BatchStepping() = default;

  /// `dtypes` is as in an Action. It returns true if it has left the observations unwritten. Each
  /// env that it has stepped is then asked for info_of_step() and for its observation.
  virtual bool step_many(const ringstep_transitions& transitions, std::string_view dtypes) = 0;
  virtual void info_of_step(uint32_t /*env*/, std::string& /*info*/) {}
  /// Empty, or a flag for each env whose episode has ended and which the next step_many will reset
  /// by itself. Such an env is stepped like the others, and whatever it gives is reported.
  virtual std::span<const uint8_t> own_resets() const { return {}; }
  /// A hint that these envs are about to be reset. step_many has pushed them out of the cache.
  virtual void prefetch(std::span<const uint32_t> /*envs*/) const {}
};

/// Single-env semantics: no env resets itself, except through BatchStepping::own_resets.
class EnvStepping {
 public:
  virtual ~EnvStepping() = default;

  /// These two leave `info` empty, or encode a dict in it. The seed goes by reference for speed:
  /// copying an optional that was just written stalls the processor, in every automatic reset.
  virtual void reset(uint32_t env, const Seed& seed, std::string_view keywords,
                     std::string& info) = 0;
  virtual Ending step(uint32_t env, const Action& action, double* reward, std::string& info) = 0;
  /// Has no side effects. Appends the parts without a fixed size to `values`.
  virtual void observe(uint32_t env, void* const* tensors, std::string& values) = 0;
  /// Null if the envs can only be stepped one by one.
  virtual BatchStepping* batch() { return nullptr; }

  /// Comes in place of reset() for an env that the mask leaves out, which may have an info too.
  virtual void skip_reset(uint32_t /*env*/, std::string& /*info*/) {}
  /// Comes before observe() where that repeats an observation, in a restore or a rollout. Leaves in
  /// `info` any part of the observation that travels there.
  virtual void repeat(uint32_t /*env*/, std::string& /*info*/) {}
  /// This info, from reset() or step(), will not be sent.
  virtual void discard_info(std::string_view /*info*/) {}
  /// Whether an env's failure in this command was the user's Ctrl-C, which ends a rollout.
  virtual bool was_interrupted() const { return false; }
};

}  // namespace ringstep::internal
