#include "values/cast.hpp"

#include <gtest/gtest.h>

#include <array>
#include <cmath>

namespace ringstep::internal {
namespace {

template <class To, class From>
bool casts(From value) {
  To target{};
  return !checked_cast(&value, dtype_of<From>(), &target, dtype_of<To>(), 1);
}

TEST(Cast, OnlyAFloatMayBeRounded) {
  EXPECT_TRUE(casts<uint8_t>(255.0));
  EXPECT_FALSE(casts<uint8_t>(256));
  EXPECT_FALSE(casts<uint8_t>(0.5));
  EXPECT_FALSE(casts<uint64_t>(-1));
  EXPECT_FALSE(casts<int64_t>(0x1p63));
  EXPECT_TRUE(casts<int64_t>(-0x1p63));
  EXPECT_FALSE(casts<int32_t>(NAN));
  EXPECT_FALSE(casts<bool>(2));
  EXPECT_TRUE(casts<float>(0.1));
  EXPECT_TRUE(casts<float>(HUGE_VAL));
  EXPECT_FALSE(casts<float>(1e300));
}

TEST(Cast, HalvesAreRead) {
  const std::array<uint16_t, 4> halves{0x3c00, 0xc100, 0x0001, 0x7c00};
  const std::array<double, 4> expected{1, -2.5, 0x1p-24, HUGE_VAL};
  for (size_t i = 0; i < halves.size(); ++i) {
    EXPECT_EQ(element_as_double(halves.data(), DType::kFloat16, i), expected[i]);
  }
}

}  // namespace
}  // namespace ringstep::internal
