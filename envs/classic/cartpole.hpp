#pragma once

#include "classic/kernels.hpp"

namespace ringstep::envs {

// A pole hinged on a cart, without friction. The state is the cart's position and velocity, then
// the pole's angle from upright and its rate.
struct CartPole {
  using Action = int64_t;
  static constexpr size_t kRows = 4, kObservations = 4, kAngleRow = 2;
  enum Slot {
    kGravity,
    kCartMass,
    kPoleMass,
    kTotalMass,
    kLength,
    kMoment,
    kForce,
    kDt,
    kSemiImplicit,
    kMaxAngle,
    kMaxPosition,
    kSuttonBarto,
    kSlots
  };

  template <class V, class Parameters>
  static Outcome<V> step(V* state, const V& action, const Parameters& p) {
    const V speed = state[1], spin = state[3], sine = state[kRows], cosine = state[kRows + 1];
    // The plant is unstable and magnifies each last bit, so the order of operations is Gymnasium's,
    // although fewer divisions would do.
    const V mass = p[kTotalMass];
    const V force = (action + action - 1.0) * p[kForce];
    const V push = (force + p[kMoment] * (spin * spin) * sine) / mass;
    const V angular = (p[kGravity] * sine - cosine * push) /
                      (p[kLength] * (4.0 / 3.0 - p[kPoleMass] * (cosine * cosine) / mass));
    const V linear = push - p[kMoment] * angular * cosine / mass;

    const V dt = p[kDt], semi_implicit = p[kSemiImplicit] > 0.0;
    state[1] = speed + dt * linear;
    state[3] = spin + dt * angular;
    state[0] = state[0] + dt * select(semi_implicit, state[1], speed);
    state[2] = state[2] + dt * select(semi_implicit, state[3], spin);

    const V fell = (abs(state[0]) > p[kMaxPosition]) | (abs(state[2]) > p[kMaxAngle]);
    return {select(p[kSuttonBarto] > 0.0, fell & -1.0, 1.0), fell};
  }
};

}  // namespace ringstep::envs
