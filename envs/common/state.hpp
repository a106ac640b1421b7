// A built-in env's state as bytes. Snapshot files hold these, so a release must load every layout
// that an earlier one has saved; tests/python/snapshots/version-1 has an example of each.
#pragma once

#include <cstring>
#include <span>
#include <stdexcept>
#include <string_view>

#include "common/random.hpp"

namespace ringstep::envs {

// What the state of every env that has a generator begins with. Its numbers follow, as float64.
struct StateHead {
  Random::Words random;
  uint32_t steps;
  uint32_t numbers;
};
static_assert(sizeof(StateHead) == 40);

// Gives the head, and copies the numbers to the start of `numbers`. Their count must be the size of
// that or `fewer`.
inline StateHead read_state(std::string_view state, std::span<double> numbers, size_t fewer) {
  StateHead head{};
  const size_t start = state.copy(reinterpret_cast<char*>(&head), sizeof head);
  if ((head.numbers != numbers.size() && head.numbers != fewer) ||
      state.size() != sizeof head + head.numbers * sizeof(double)) {
    throw std::invalid_argument("the saved state has the wrong size");
  }
  std::memcpy(numbers.data(), state.data() + start, state.size() - start);
  return head;
}

}  // namespace ringstep::envs
