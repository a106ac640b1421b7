#pragma once

#include "classic/kernels.hpp"

namespace ringstep::envs {

// A weak car in a valley of height sin(3x). The state is its position and velocity.
struct MountainCar {
  using Action = int64_t;
  static constexpr size_t kRows = 2, kObservations = 2;
  enum Slot { kLeft, kRight, kMaxSpeed, kGoal, kGoalSpeed, kForce, kGravity, kSlots };

  template <class V, class Parameters>
  static Outcome<V> step(V* state, const V& action, const Parameters& p) {
    const V gain = (action - 1.0) * p[kForce] - sincos(3.0 * state[0]).cos * p[kGravity];
    const V speed = clip(state[1] + gain, -p[kMaxSpeed], p[kMaxSpeed]);
    state[0] = clip(state[0] + speed, p[kLeft], p[kRight]);
    state[1] = select((state[0] == p[kLeft]) & (speed < 0.0), 0.0, speed);
    return {-1.0, (state[0] >= p[kGoal]) & (state[1] >= p[kGoalSpeed])};
  }
};

}  // namespace ringstep::envs
