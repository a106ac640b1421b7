#pragma once

#include "classic/kernels.hpp"

namespace ringstep::envs {

// MountainCar with a throttle. The state is its position and velocity, then 1 if it has stepped.
struct MountainCarContinuous {
  using Action = float;
  static constexpr size_t kRows = 3, kObservations = 2;
  enum Slot { kLeft, kRight, kMaxSpeed, kGoal, kGoalSpeed, kMinAction, kMaxAction, kPower, kSlots };

  template <class V, class Parameters>
  static Outcome<V> step(V* state, const V& action, const Parameters& p) {
    // Gymnasium's state is float64 after a reset and float32 after a step, and NumPy computes in
    // the type of the state.
    const V stepped = state[2] > 0.0;
    const auto like_state = [&](const V& x) { return select(stepped, narrow(x), x); };

    // An action in range stays float32; a clipped one becomes the bound, a Python float.
    const V slope = 0.0025 * sincos(like_state(3.0 * state[0])).cos;
    const V throttle = clip(action, p[kMinAction], p[kMaxAction]);
    const V gain =
        select(throttle == action, narrow(narrow(action * narrow(p[kPower])) - narrow(slope)),
               like_state(throttle * p[kPower] - slope));

    const V max_speed = like_state(p[kMaxSpeed]), left = like_state(p[kLeft]);
    const V free_speed = clip(like_state(state[1] + gain), -max_speed, max_speed);
    const V position = clip(like_state(state[0] + free_speed), left, like_state(p[kRight]));
    const V speed = select((position == left) & (free_speed < 0.0), 0.0, free_speed);
    const V arrived = (position >= like_state(p[kGoal])) & (speed >= like_state(p[kGoalSpeed]));

    state[0] = narrow(position);
    state[1] = narrow(speed);
    state[2] = 1.0;
    return {(arrived & 100.0) - action * action * 0.1, arrived};
  }
};

}  // namespace ringstep::envs
