// One number from each of several envs, on Eigen's packet maths: Eigen::Array would not do, since
// its comparisons and select() are scalar in 3.4. No lane's result may depend on another lane.
//
// Each instruction set has a namespace of its own, so that the linker cannot merge a template that
// was instantiated for AVX2 with its portable twin.
#pragma once

#include <Eigen/Core>
#include <type_traits>

#ifndef RINGSTEP_ISA
#define RINGSTEP_ISA portable
#endif

namespace ringstep::envs::RINGSTEP_ISA {

namespace packet = Eigen::internal;

template <class T>
class Pack {
  using Packet = typename packet::packet_traits<T>::type;
  static constexpr int kHalf = packet::packet_traits<T>::size;

 public:
  using Scalar = T;
  // Two registers: the dynamics are long chains of dependent operations, and one would stall.
  static constexpr int kLanes = 2 * kHalf;

  Pack() = default;
  // Copy each member: GCC's default copy uses half-width moves, which stall the next load.
  Pack(const Pack& other) : low_(other.low_), high_(other.high_) {}
  Pack& operator=(const Pack& other) {
    low_ = other.low_;
    high_ = other.high_;
    return *this;
  }
  Pack(double number) : low_(packet::pset1<Packet>(static_cast<T>(number))), high_(low_) {}

  static Pack load(const T* from) {
    return {packet::ploadu<Packet>(from), packet::ploadu<Packet>(from + kHalf)};
  }
  void store(T* to) const {
    packet::pstoreu(to, low_);
    packet::pstoreu(to + kHalf, high_);
  }
  T first() const { return packet::pfirst(low_); }

  // A comparison gives a mask: a Pack whose lanes have all bits set or none.
#define RINGSTEP_LANEWISE(symbol, function)                                        \
  friend Pack operator symbol(const Pack& a, const Pack& b) {                      \
    return {packet::function(a.low_, b.low_), packet::function(a.high_, b.high_)}; \
  }
  RINGSTEP_LANEWISE(+, padd)
  RINGSTEP_LANEWISE(-, psub)
  RINGSTEP_LANEWISE(*, pmul)
  RINGSTEP_LANEWISE(/, pdiv)
  RINGSTEP_LANEWISE(&, pand)
  RINGSTEP_LANEWISE(|, por)
  RINGSTEP_LANEWISE(<, pcmp_lt)
  RINGSTEP_LANEWISE(<=, pcmp_le)
  RINGSTEP_LANEWISE(==, pcmp_eq)
#undef RINGSTEP_LANEWISE
  friend Pack operator>(const Pack& a, const Pack& b) { return b < a; }
  friend Pack operator>=(const Pack& a, const Pack& b) { return b <= a; }
  // Eigen's pnegate is 0 - x on AVX and a flip of the sign elsewhere, which differ at zero.
  friend Pack operator-(const Pack& a) { return a * -1.0; }

  friend Pack abs(const Pack& a) { return {packet::pabs(a.low_), packet::pabs(a.high_)}; }
  friend bool any(const Pack& mask) {
    return packet::predux_any(packet::por(mask.low_, mask.high_));
  }
  friend Pack select(const Pack& mask, const Pack& yes, const Pack& no) {
    return {packet::pselect(mask.low_, yes.low_, no.low_),
            packet::pselect(mask.high_, yes.high_, no.high_)};
  }
  // Keeps a NaN, as NumPy does; what min and max do with one depends on the processor.
  friend Pack clip(const Pack& a, const Pack& low, const Pack& high) {
    const Pack raised = select(a < low, low, a);
    return select(raised > high, high, raised);
  }
  // The nearest whole number, for magnitudes below 2^51 (2^22 in float32).
  friend Pack nearest(const Pack& a) {
    const Pack shift = std::is_same_v<T, float> ? 0x1.8p23 : 0x1.8p52;
    return (a + shift) - shift;
  }
  // Rounds to float32, for the places where NumPy computes in it.
  friend Pack narrow(const Pack& a) {
    if constexpr (std::is_same_v<T, float>) {
      return a;
    } else {
      T wide[kLanes];
      float rounded[kLanes];
      a.store(wide);
      for (int i = 0; i < kLanes; ++i) rounded[i] = static_cast<float>(wide[i]);
#ifdef __GNUC__
      asm("" : "+m"(rounded));  // keeps the vectorizer from cancelling the two conversions
#endif
      for (int i = 0; i < kLanes; ++i) wide[i] = rounded[i];
      return load(wide);
    }
  }

 private:
  Pack(Packet low, Packet high) : low_(low), high_(high) {}

  Packet low_, high_;
};

}  // namespace ringstep::envs::RINGSTEP_ISA
