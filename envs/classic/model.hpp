#pragma once

#include <span>

#include "classic/kernels.hpp"
#include "classic/table.hpp"
#include "common/random.hpp"
#include "common/values.hpp"

namespace ringstep::envs {

inline constexpr size_t kMaxRows = 8;
inline constexpr size_t kMaxSlots = 24;

// What sets one classic env apart from the others.
struct Model {
  const char* id;
  std::span<const double> low, high;  // of the observation
  ringstep_tensor (*action)();
  uint32_t max_episode_steps;
  double step_time;  // see common/step_time.hpp
  std::span<const Parameter> parameters;
  size_t slots;
  size_t states;  // the first rows, which the parameter `state` shows
  size_t rows;
  // Fills all rows. If the options are bad, it throws before it draws.
  void (*start)(Random& random, const ringstep_value* options, Table::Column state);
  Kernels (*kernels)(bool float32, bool use_avx2);
  // Unless -1, the index of a parameter p: before each step the last state row is drawn in [-p, p].
  int noise_slot = -1;
};

// Each classic plug-in defines this; entry.cpp does the rest.
extern const Model kModel;

template <class Dynamics>
Kernels choose_kernels(bool float32, [[maybe_unused]] bool use_avx2) {
  static_assert(Dynamics::kRows <= kMaxRows && Dynamics::kObservations <= kMaxRows);
  static_assert(Dynamics::kSlots <= kMaxSlots);
#ifdef RINGSTEP_HAS_AVX2_KERNELS
  if (use_avx2) return avx2::kernels<Dynamics>(float32);
#endif
  return portable::kernels<Dynamics>(float32);
}

struct Bounds {
  double low, high;
};

// The reset options `low` and `high`.
inline Bounds read_bounds(const ringstep_value* options, Bounds defaults) {
  if (!options) return defaults;
  const Bounds bounds{read_option(options, "low", defaults.low),
                      read_option(options, "high", defaults.high)};
  if (bounds.low > bounds.high) throw std::invalid_argument("low must not be above high");
  if (bounds.high - bounds.low == kInfinity) {
    throw std::invalid_argument("high - low must be finite");
  }
  return bounds;
}

}  // namespace ringstep::envs
