#include "common/random.hpp"

#include <random>

namespace ringstep::envs {
namespace {

// The hash of NumPy's SeedSequence, whose multiplier moves on with each use.
struct Hash {
  uint32_t multiplier;
  uint32_t growth;

  uint32_t operator()(uint32_t word) {
    word ^= multiplier;
    multiplier *= growth;
    word *= multiplier;
    return word ^ word >> 16U;
  }
};

}  // namespace

Random Random::from_seed(uint64_t seed) {
  Hash absorb{0x43b0d7e5, 0x931e8875};
  std::array<uint32_t, 4> pool{absorb(static_cast<uint32_t>(seed)),
                               absorb(static_cast<uint32_t>(seed >> 32U)), absorb(0), absorb(0)};
  for (size_t from = 0; from < pool.size(); ++from) {
    for (size_t to = 0; to < pool.size(); ++to) {
      if (from == to) continue;
      const uint32_t mixed = 0xca01f9dd * pool[to] - 0x4973f715 * absorb(pool[from]);
      pool[to] = mixed ^ mixed >> 16U;
    }
  }
  Hash squeeze{0x8b51f9dd, 0x58f38ded};
  std::array<uint64_t, 4> words{};
  for (size_t half = 0; half < 2 * words.size(); ++half) {
    words[half / 2] |= uint64_t{squeeze(pool[half % pool.size()])} << (half % 2 * 32);
  }
  return Random(words);
}

Random Random::from_entropy() {
  std::array<uint64_t, 4> words{};
  std::random_device device;
  for (uint64_t& word : words) word = uint64_t{device()} << 32U | device();
  return Random(words);
}

}  // namespace ringstep::envs
