// Built once per instruction set. It must call no inline function that portable code also has,
// such as std::min: the linker could keep the AVX2 copy for both.
#include "classic/kernels.hpp"

#include "classic/acrobot.hpp"
#include "classic/cartpole.hpp"
#include "classic/mountain_car.hpp"
#include "classic/mountain_car_continuous.hpp"
#include "classic/pendulum.hpp"
#include "simd/trigonometry.hpp"

namespace ringstep::envs::RINGSTEP_ISA {
namespace {

// Envs go through in chunks that stay in the first-level cache. The passes that change a type or
// a layout are plain loops, which the compiler vectorizes.
constexpr size_t kChunk = 256;

template <class Dynamics, class T>
constexpr bool kDerivesObservation = requires(Pack<T>* packs) { Dynamics::observe(packs, packs); };

template <class Dynamics>
constexpr bool kHasAngle = requires { Dynamics::kAngleRow; };

template <class T>
struct Parameters {
  const T* column;
  size_t stride;

  Pack<T> operator[](size_t slot) const { return Pack<T>::load(column + slot * stride); }
};

template <class T>
void read_actions(const float* __restrict actions, size_t count, T* __restrict out) {
  for (size_t i = 0; i < count; ++i) out[i] = actions[i];
}

template <class T>
void read_actions(const int64_t* __restrict actions, size_t count, T* __restrict out) {
  // AVX2 converts only 32-bit integers.
  for (size_t i = 0; i < count; ++i) out[i] = static_cast<T>(static_cast<int32_t>(actions[i]));
}

template <class T>
void count_steps(const uint8_t* __restrict mask, size_t count, uint32_t untruncated_steps,
                 uint32_t* __restrict steps, uint8_t* __restrict truncated, T* __restrict active) {
  for (size_t i = 0; i < count; ++i) {
    const int32_t stepped = mask[i] != 0;
    steps[i] += stepped;
    truncated[i] = steps[i] > untruncated_steps;
    active[i] = static_cast<T>(stepped);
  }
}

template <size_t kWidth, class T>
void interleave(const T* __restrict rows, size_t stride, size_t count, float* __restrict out) {
  for (size_t i = 0; i < count; ++i) {
    for (size_t k = 0; k < kWidth; ++k) {
      out[i * kWidth + k] = static_cast<float>(rows[k * stride + i]);
    }
  }
}

template <class Dynamics, class T>
void step_chunk(const Arrays& arrays, size_t env, const ringstep_transitions& io, size_t row,
                size_t count) {
  using V = Pack<T>;
  static_assert(V::kLanes <= kMaxLanes && kChunk % V::kLanes == 0);
  constexpr size_t kRows = Dynamics::kRows, kWidth = Dynamics::kObservations;
  alignas(64) T actions[kChunk], active[kChunk], rewards[kChunk], terminated[kChunk];
  [[maybe_unused]] alignas(64) T derived[kWidth * kChunk], sines[kChunk], cosines[kChunk];

  // The lanes past the end go through the same code as masked envs.
  const size_t last_pack = (count - 1) / V::kLanes * V::kLanes;
  V(0.0).store(actions + last_pack);
  V(0.0).store(active + last_pack);
  read_actions(static_cast<const typename Dynamics::Action*>(io.actions[0]) + row, count, actions);
  count_steps(io.mask + row, count, arrays.untruncated_steps, arrays.steps + env,
              io.truncated + row, active);

  T* const rows = static_cast<T*>(arrays.state) + env;
  const size_t stride = arrays.state_stride;
  if constexpr (kHasAngle<Dynamics>) {
    // Sines get a loop of their own: the processor overlaps the iterations of short loops better.
    for (size_t i = 0; i < count; i += V::kLanes) {
      const auto [sine, cosine] = sincos(V::load(rows + Dynamics::kAngleRow * stride + i));
      sine.store(sines + i);
      cosine.store(cosines + i);
    }
  }
  const size_t advance = arrays.shared_parameters ? 0 : 1;
  Parameters<T> parameters{static_cast<const T*>(arrays.parameters) + env * advance,
                           arrays.parameter_stride};
  for (size_t i = 0; i < count; i += V::kLanes, parameters.column += advance * V::kLanes) {
    V state[kRows + 2];
    for (size_t k = 0; k < kRows; ++k) state[k] = V::load(rows + k * stride + i);
    if constexpr (kHasAngle<Dynamics>) {
      state[kRows] = V::load(sines + i);
      state[kRows + 1] = V::load(cosines + i);
    }
    const Outcome<V> outcome = Dynamics::step(state, V::load(actions + i), parameters);
    const V stepped = V::load(active + i) > 0.0;
    for (size_t k = 0; k < kRows; ++k) {
      T* const place = rows + k * stride + i;
      select(stepped, state[k], V::load(place)).store(place);
    }
    outcome.reward.store(rewards + i);
    (outcome.terminated & 1.0).store(terminated + i);
    if constexpr (kDerivesObservation<Dynamics, T>) {
      V observation[kWidth];
      Dynamics::observe(state, observation);
      for (size_t k = 0; k < kWidth; ++k) observation[k].store(derived + k * kChunk + i);
    }
  }

  float* const observations = static_cast<float*>(io.observations[0]) + row * kWidth;
  if constexpr (kDerivesObservation<Dynamics, T>) {
    interleave<kWidth>(derived, kChunk, count, observations);
  } else {
    interleave<kWidth>(rows, stride, count, observations);
  }
  double* const rewards_out = io.rewards + row;
  uint8_t* const terminated_out = io.terminated + row;
  for (size_t i = 0; i < count; ++i) rewards_out[i] = rewards[i];
  for (size_t i = 0; i < count; ++i) terminated_out[i] = static_cast<int32_t>(terminated[i]);
}

template <class Dynamics, class T>
[[gnu::flatten]] void step(const Arrays& arrays, size_t first, const ringstep_transitions& io) {
  for (size_t row = 0; row < io.count; row += kChunk) {
    const size_t left = io.count - row;
    step_chunk<Dynamics, T>(arrays, first + row, io, row, left < kChunk ? left : kChunk);
  }
}

template <class Dynamics, class T>
[[gnu::flatten]] void observe(const Arrays& arrays, size_t env, float* out) {
  constexpr size_t kRows = Dynamics::kRows, kWidth = Dynamics::kObservations;
  const T* const rows = static_cast<const T*>(arrays.state) + env;
  if constexpr (kDerivesObservation<Dynamics, T>) {
    Pack<T> state[kRows], observation[kWidth];
    for (size_t k = 0; k < kRows; ++k) state[k] = rows[k * arrays.state_stride];
    Dynamics::observe(state, observation);
    for (size_t k = 0; k < kWidth; ++k) out[k] = static_cast<float>(observation[k].first());
  } else {
    interleave<kWidth>(rows, arrays.state_stride, 1, out);
  }
}

}  // namespace

template <class Dynamics>
Kernels kernels(bool float32) {
  if (float32) return {step<Dynamics, float>, observe<Dynamics, float>};
  return {step<Dynamics, double>, observe<Dynamics, double>};
}

template Kernels kernels<Acrobot>(bool);
template Kernels kernels<CartPole>(bool);
template Kernels kernels<MountainCar>(bool);
template Kernels kernels<MountainCarContinuous>(bool);
template Kernels kernels<Pendulum>(bool);

}  // namespace ringstep::envs::RINGSTEP_ISA
