#include <gtest/gtest.h>

#include <cfloat>
#include <limits>
#include <random>

#include "simd/trigonometry.hpp"

namespace ringstep::envs::portable {
namespace {

template <class T>
class Trigonometry : public testing::Test {};
using Precisions = testing::Types<float, double>;
TYPED_TEST_SUITE(Trigonometry, Precisions, );

TYPED_TEST(Trigonometry, IsAccurateAtEveryScale) {
  using T = TypeParam;
  // Where long double is no better a reference, the reference's own error is allowed for.
#ifdef __linux__
  using Wide = long double;
#else
  using Wide = double;
#endif
  constexpr Wide kEpsilon =
      std::numeric_limits<T>::epsilon() + (std::is_same_v<T, Wide> ? DBL_EPSILON : 0);
  std::mt19937 random(0);
  for (const double scale : {1e-10, 0.2, 0.8, 4.0, 100.0, 2e3, 2e6, 1e30}) {
    for (int i = 0; i < 5000; ++i) {
      const auto x = static_cast<T>(std::uniform_real_distribution(-scale, scale)(random));
      const auto [sine, cosine] = sincos(Pack<T>(x));
      const Wide wide = x;
      const Wide unit = kEpsilon * std::min<Wide>(1, std::abs(wide));
      ASSERT_LE(std::abs(sine.first() - std::sin(wide)), unit) << x;
      ASSERT_LE(std::abs(cosine.first() - std::cos(wide)), kEpsilon) << x;
    }
  }
}

TYPED_TEST(Trigonometry, ALaneIgnoresItsNeighbours) {
  using T = TypeParam;
  using Limits = std::numeric_limits<T>;
  for (const T neighbour : {T(3), T(1e20), Limits::infinity(), Limits::quiet_NaN()}) {
    for (int i = -400; i <= 400; ++i) {
      T lanes[Pack<T>::kLanes] = {static_cast<T>(i) / 100, neighbour};
      const SinCos<T> mixed = sincos(Pack<T>::load(lanes)), alone = sincos(Pack<T>(lanes[0]));
      ASSERT_EQ(mixed.sin.first(), alone.sin.first());
      ASSERT_EQ(mixed.cos.first(), alone.cos.first());
    }
  }
}

}  // namespace
}  // namespace ringstep::envs::portable
