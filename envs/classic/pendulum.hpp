#pragma once

#include "classic/kernels.hpp"

namespace ringstep::envs {

// A uniform rod driven at its pivot. The state is its angle from upright and its rate.
struct Pendulum {
  using Action = float;
  static constexpr size_t kRows = 2, kObservations = 3;
  enum Slot { kMaxSpeed, kMaxTorque, kDt, kGravity, kMass, kLength, kSlots };

  template <class V, class Parameters>
  static Outcome<V> step(V* state, const V& action, const Parameters& p) {
    const V angle = state[0], spin = state[1];
    // The action is float32, so NumPy computes in float32 until a term meets the state.
    const V torque = narrow(clip(action, -p[kMaxTorque], p[kMaxTorque]));
    const V effort = narrow(V(0.001F) * narrow(torque * torque));
    const V drive = narrow(narrow(3.0 / (p[kMass] * (p[kLength] * p[kLength]))) * torque);
    const V weight = 3.0 * p[kGravity] / (2.0 * p[kLength]) * sincos(angle).sin;

    state[1] = clip(spin + (weight + drive) * p[kDt], -p[kMaxSpeed], p[kMaxSpeed]);
    state[0] = angle + state[1] * p[kDt];
    const V error = wrap_angle(angle);
    return {-(error * error + 0.1 * (spin * spin) + effort), 0.0};
  }

  template <class V>
  static void observe(const V* state, V* out) {
    const auto [sine, cosine] = sincos(state[0]);
    out[0] = cosine;
    out[1] = sine;
    out[2] = state[1];
  }
};

}  // namespace ringstep::envs
