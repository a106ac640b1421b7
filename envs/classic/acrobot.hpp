#pragma once

#include "classic/kernels.hpp"

namespace ringstep::envs {

// Two links that hang from a pivot, driven at the elbow. The state is the shoulder's angle from
// hanging, the elbow's angle from straight, their rates, and last the noise on the next torque.
struct Acrobot {
  using Action = int64_t;
  static constexpr size_t kRows = 5, kObservations = 6;
  enum Slot {
    kDt,
    kLength1,
    kLength2,
    kMass1,
    kMass2,
    kCentre1,
    kCentre2,
    kInertia,
    kMaxSpin1,
    kMaxSpin2,
    kNoise,
    kNips,
    kTorques,
    kSlots = kTorques + 3
  };

  template <class V, class Parameters>
  static Outcome<V> step(V* state, const V& action, const Parameters& p) {
    const V chosen =
        select(action < 1.0, p[kTorques], select(action > 1.0, p[kTorques + 2], p[kTorques + 1]));
    const V torque = chosen + ((p[kNoise] > 0.0) & state[4]);

    // One step of fourth-order Runge-Kutta.
    const V dt = p[kDt];
    V probe[4], sum[4];
    for (int k = 0; k < 4; ++k) {
      probe[k] = state[k];
      sum[k] = 0.0;
    }
    // Four copies of the derivative would cost compile time and gain nothing.
#ifdef __GNUC__
#pragma GCC unroll 1
#endif
    for (int stage = 0; stage < 4; ++stage) {
      V rate[4];
      derivative(probe, torque, p, rate);
      const V weight = stage == 1 || stage == 2 ? 2.0 : 1.0;
      const V reach = dt * (stage < 2 ? 0.5 : 1.0);
      for (int k = 0; k < 4; ++k) {
        sum[k] = sum[k] + weight * rate[k];
        probe[k] = state[k] + reach * rate[k];
      }
    }
    for (int k = 0; k < 4; ++k) state[k] = state[k] + dt / 6.0 * sum[k];

    state[0] = wrap_angle(state[0]);
    state[1] = wrap_angle(state[1]);
    state[2] = clip(state[2], -p[kMaxSpin1], p[kMaxSpin1]);
    state[3] = clip(state[3], -p[kMaxSpin2], p[kMaxSpin2]);
    const V raised = sincos(state[0]).cos + sincos(state[0] + state[1]).cos < -1.0;
    return {select(raised, 0.0, -1.0), raised};
  }

  template <class V>
  static void observe(const V* state, V* out) {
    for (size_t joint = 0; joint < 2; ++joint) {
      const auto [sine, cosine] = sincos(state[joint]);
      out[2 * joint] = cosine;
      out[2 * joint + 1] = sine;
      out[4 + joint] = state[2 + joint];
    }
  }

 private:
  // Solves M(q) q'' + bias(q, q') = (0, torque), with M = [[whole, cross], [cross, forearm]].
  template <class V, class Parameters>
  static void derivative(const V* state, const V& torque, const Parameters& p, V* rate) {
    constexpr double kGravity = 9.8;
    const V m1 = p[kMass1], m2 = p[kMass2], l1 = p[kLength1], c1 = p[kCentre1], c2 = p[kCentre2];
    const V spin1 = state[2], spin2 = state[3];
    const auto shoulder = sincos(state[0]), elbow = sincos(state[1]);

    const V coupling = m2 * l1 * c2;
    const V forearm = m2 * c2 * c2 + p[kInertia];
    const V cross = forearm + coupling * elbow.cos;
    const V whole = m1 * c1 * c1 + m2 * l1 * l1 + p[kInertia] + cross + coupling * elbow.cos;

    const V swing = coupling * elbow.sin;
    const V weight2 = m2 * c2 * kGravity * (shoulder.sin * elbow.cos + shoulder.cos * elbow.sin);
    const V weight1 = (m1 * c1 + m2 * l1) * kGravity * shoulder.sin + weight2;
    const V bias1 = weight1 - swing * spin2 * (spin2 + 2.0 * spin1);
    // The "nips" variant has no centrifugal term at the elbow.
    const V bias2 = weight2 + select(p[kNips] > 0.0, 0.0, swing * spin1 * spin1);

    const V ratio = cross / whole;
    rate[0] = spin1;
    rate[1] = spin2;
    rate[3] = (torque + ratio * bias1 - bias2) / (forearm - ratio * cross);
    rate[2] = -(cross * rate[3] + bias1) / whole;
  }
};

}  // namespace ringstep::envs
