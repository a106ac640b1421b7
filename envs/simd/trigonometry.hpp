// Eigen 3.4 has no vector sine for doubles, and its float32 one rounds differently with each
// instruction set. This one gives the same bits on all of them.
#pragma once

#include <cmath>
#include <numbers>

#include "simd/pack.hpp"

namespace ringstep::envs::RINGSTEP_ISA {

template <class T>
struct SinCos {
  Pack<T> sin, cos;
};

// The coefficient of x^power in the Taylor series of the sine or the cosine.
consteval double taylor(int power) {
  double factorial = 1;
  for (int i = 2; i <= power; ++i) factorial *= i;
  return (power / 2 % 2 == 0 ? 1 : -1) / factorial;
}

// The terms from x^kPower to x^kLast, divided by x^kPower.
template <int kPower, int kLast, class T>
Pack<T> series(const Pack<T>& square) {
  if constexpr (kPower == kLast) {
    return taylor(kPower);
  } else {
    return taylor(kPower) + square * series<kPower + 2, kLast>(square);
  }
}

// For |x| up to pi / 4, where the terms left out are far below the last bit.
template <class T>
SinCos<T> sincos_near_zero(const Pack<T>& x) {
  constexpr bool kSingle = std::is_same_v<T, float>;
  const Pack<T> square = x * x;
  const Pack<T> half = 0.5 * square;
  const Pack<T> head = 1.0 - half;
  const Pack<T> lost = (1.0 - head) - half;  // what rounding took from the head
  return {x + x * square * series<3, (kSingle ? 9 : 17)>(square),
          head + (lost + square * square * series<4, (kSingle ? 10 : 16)>(square))};
}

// Beyond this, reducing an angle takes more bits of pi than sincos has.
template <class T>
constexpr double kHugeAngle = std::is_same_v<T, float> ? 1e3 : 1e6;

template <class T>
[[gnu::noinline, gnu::cold]] SinCos<T> redo_huge_angles(const Pack<T>& x, const SinCos<T>& result) {
  T angles[Pack<T>::kLanes], sines[Pack<T>::kLanes], cosines[Pack<T>::kLanes];
  x.store(angles);
  for (int i = 0; i < Pack<T>::kLanes; ++i) {
    sines[i] = static_cast<T>(std::sin(static_cast<double>(angles[i])));
    cosines[i] = static_cast<T>(std::cos(static_cast<double>(angles[i])));
  }
  const Pack<T> huge = abs(x) > kHugeAngle<T>;
  return {select(huge, Pack<T>::load(sines), result.sin),
          select(huge, Pack<T>::load(cosines), result.cos)};
}

template <class T>
SinCos<T> sincos(const Pack<T>& x) {
  // A small angle passes through the reduction unchanged, so this shortcut alters no bit.
  if (!any(abs(x) > 0.78)) return sincos_near_zero(x);

  // Pi / 2 in three parts. The first two are short, so that their multiples are exact.
  constexpr bool kSingle = std::is_same_v<T, float>;
  constexpr double kHigh = kSingle ? 0x1.92p0 : 0x1.921fb544p0;
  constexpr double kMiddle = kSingle ? 0x1.fb4p-12 : 0x1.0b4611a6p-34;
  constexpr double kLow = kSingle ? 0x1.4442d2p-24 : 0x1.3198a2e037073p-69;
  const Pack<T> quarters = nearest(x * (2 / std::numbers::pi));
  const SinCos<T> rest =
      sincos_near_zero(x - quarters * kHigh - quarters * kMiddle - quarters * kLow);

  const Pack<T> quadrant = quarters - 4.0 * nearest(quarters * 0.25);  // from -2 to 2
  const Pack<T> odd = abs(quadrant) == 1.0;
  const Pack<T> sign = select(odd, quadrant, 1.0 - abs(quadrant));
  const SinCos<T> result{sign * select(odd, rest.cos, rest.sin),
                         sign * select(odd, -rest.sin, rest.cos)};
  return any(abs(x) > kHugeAngle<T>) ? redo_huge_angles(x, result) : result;
}

// The same angle between -pi and pi.
template <class T>
Pack<T> wrap_angle(const Pack<T>& x) {
  constexpr double kTurn = 2 * std::numbers::pi;
  return x - kTurn * nearest(x * (1 / kTurn));
}

}  // namespace ringstep::envs::RINGSTEP_ISA
