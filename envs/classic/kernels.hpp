// The boundary between the portable code and the code that is built once per instruction set.
// Only plain data crosses it.
//
// A kernel's `Dynamics` (see cartpole.hpp) has these members, where V is a Pack:
//   Action                   int64_t or float
//   kRows, kObservations     how many numbers an env keeps, and how many it shows
//   kAngleRow                optional: step finds this row's sine and cosine after the state
//   step(state, action, p)   advances `state` under the parameters `p` and gives an Outcome<V>
//   observe(state, out)      optional: without it, the observation is the start of the state
#pragma once

#include <cstddef>
#include <cstdint>

#include "ringstep/env.h"

namespace ringstep::envs {

// No Pack is wider. A kernel may read and write back this many numbers past its last env.
inline constexpr size_t kMaxLanes = 32;

template <class V>
struct Outcome {
  V reward;
  V terminated;  // a mask
};

// A group's numbers, in the kernel's precision. Number `k` of env `i` is at [k * stride + i].
struct Arrays {
  void* state;
  size_t state_stride;
  const void* parameters;
  size_t parameter_stride;
  bool shared_parameters;  // every env reads the first columns, which are all equal
  uint32_t* steps;
  uint32_t untruncated_steps;
};

struct Kernels {
  // Steps the envs from `first` on; row 0 of `transitions` belongs to env `first`.
  void (*step)(const Arrays& arrays, size_t first, const ringstep_transitions& transitions);
  void (*observe)(const Arrays& arrays, size_t env, float* observation);
};

namespace portable {
template <class Dynamics>
Kernels kernels(bool float32);
}

namespace avx2 {
template <class Dynamics>
Kernels kernels(bool float32);
}

}  // namespace ringstep::envs
