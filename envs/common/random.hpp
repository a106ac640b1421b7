#pragma once

#include <array>
#include <cstdint>

#ifndef __GNUC__
#include <boost/multiprecision/cpp_int.hpp>
#endif

namespace ringstep::envs {

// PCG64 (XSL-RR 128/64), drawing the same numbers as numpy.random.default_rng.
class Random {
 public:
  // As default_rng(seed).
  static Random from_seed(uint64_t seed);
  // Seeded from std::random_device, which may throw.
  static Random from_entropy();
  // The same, with one system call for all that a thread makes.
  static Random unseeded() {
    thread_local Random source = from_entropy();
    return source.split();
  }

  // The state and then the increment, each with its low half first.
  using Words = std::array<uint64_t, 4>;
  Words words() const {
    return {static_cast<uint64_t>(state_), static_cast<uint64_t>(state_ >> 64U),
            static_cast<uint64_t>(increment_), static_cast<uint64_t>(increment_ >> 64U)};
  }
  void set_words(const Words& words) {
    state_ = join(words[1], words[0]);
    increment_ = join(words[3], words[2]);
  }

  // A generator on another stream, for a small part of the cost of a system call.
  Random split() { return Random({next(), next(), next(), next()}); }

  uint64_t next() {
    state_ = state_ * join(0x2360ed051fc65da4, 0x4385df649fccf645) + increment_;
    const auto folded = static_cast<uint64_t>(state_ >> 64U) ^ static_cast<uint64_t>(state_);
    const auto rotation = static_cast<unsigned>(state_ >> 122U);
    return folded >> rotation | folded << ((64U - rotation) & 63U);
  }

  double uniform(double low, double high) {
    return low + (high - low) * (static_cast<double>(next() >> 11U) * 0x1p-53);
  }

 private:
#ifdef __GNUC__
  __extension__ using Wide = unsigned __int128;
#else
  using Wide = boost::multiprecision::uint128_t;
#endif

  static constexpr Wide join(uint64_t high, uint64_t low) { return Wide{high} << 64U | low; }

  explicit Random(const std::array<uint64_t, 4>& words)
      : increment_(join(words[2], words[3]) << 1U | 1U),
        state_(increment_ + join(words[0], words[1])) {
    next();
  }

  Wide increment_;
  Wide state_;
};

}  // namespace ringstep::envs
