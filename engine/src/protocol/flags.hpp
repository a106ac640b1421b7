// Finds the few envs whose flag is set.
#pragma once

#include <bit>
#include <cstring>

#include "protocol/range.hpp"

namespace ringstep::internal {

static_assert(std::endian::native == std::endian::little);

/// Up to eight flags as one word.
inline uint64_t flags_at(const uint8_t* flags, uint32_t count) {
  uint64_t word = 0;
  if (count >= sizeof word) {
    std::memcpy(&word, flags, sizeof word);
  } else {
    std::memcpy(&word, flags, count);
  }
  return word;
}

/// Calls `work(env)` for each env whose flag is 1; `flags(env)` gives eight, starting with its own.
/// Few flags are set, in random places, so a branch on each would often be mispredicted. It
/// gathers 64 into one word and visits only the bits that are set.
template <class Flags, class Work>
void for_each_flagged(Range envs, Flags&& flags, Work&& work) {
  for (uint32_t first = envs.first, end = envs.end(); first < end; first += 64) {
    uint64_t bits = 0;
    for (uint32_t at = 0; at < 64 && first + at < end; at += 8) {
      // The product's top byte collects the lowest bit of every byte.
      bits |= (flags(first + at) & 0x0101010101010101) * 0x0102040810204080 >> 56 << at;
    }
    if (end - first < 64) bits &= (uint64_t{1} << (end - first)) - 1;
    for (; bits != 0; bits &= bits - 1) work(first + std::countr_zero(bits));
  }
}

}  // namespace ringstep::internal
