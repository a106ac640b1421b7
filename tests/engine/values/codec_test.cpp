#include <cmath>
#include <random>

#include "values/c_value.hpp"
#include "values/cast.hpp"
#include "pool/latency.hpp"
#include "scripted.hpp"

namespace ringstep::test {
namespace {

using namespace internal;

Value random_value(std::mt19937_64& random, int depth) {
  const size_t size = random() % 4;
  switch (random() % (depth < 4 ? 9 : 7)) {
    case 0:
      return {};
    case 1:
      return size % 2 == 0;
    case 2:
      return static_cast<int64_t>(random());
    case 3:
      return std::normal_distribution()(random);
    case 4:
      return std::string(size * 100, 'x');
    case 5:
      return Value::Bytes{std::string(size, 0)};
    case 6: {
      const auto dtype = static_cast<DType>(random() % kDTypeCount);
      return Value::Array{
          dtype, {2, static_cast<int64_t>(size)}, std::string(2 * size * size_of(dtype), 1)};
    }
    case 7: {
      Value::List list(size);
      for (Value& item : list) item = random_value(random, depth + 1);
      return list;
    }
    default: {
      Value::Dict dict(size);
      for (auto& item : dict) item = {std::to_string(random()), random_value(random, depth + 1)};
      return dict;
    }
  }
}

TEST(Codec, RandomValuesRoundTripAndNoPrefixDecodes) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 500; ++trial) {
    const Value value = random_value(random, 0);
    const std::string bytes = encode(value);
    EXPECT_EQ(decode(bytes), value);
    EXPECT_EQ(Decoder(bytes).skip().size(), bytes.size());
    EXPECT_EQ(from_c_value(CValue(value).get()), value);
    EXPECT_EQ(code_of([&] { decode(bytes.substr(0, random() % bytes.size())); }),
              ErrorCode::kCorrupt);
  }
}

TEST(Codec, DepthIsLimited) {
  Value value;
  for (int depth = 0; depth < kMostDepth; ++depth) value = Value::List(1, value);
  EXPECT_EQ(decode(encode(value)), value);
  EXPECT_EQ(code_of([&] { encode(Value::List(1, value)); }), ErrorCode::kInvalidArgument);
}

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

TEST(Latency, PercentilesAreWithinABucket) {
  Latency latency;
  for (int micros = 1; micros <= 1000; ++micros) latency.add(std::chrono::microseconds(micros), 3);
  EXPECT_NEAR(latency.percentile_seconds(0.5), 500e-6, 20e-6);
  EXPECT_NEAR(latency.percentile_seconds(0.99), 990e-6, 40e-6);
  EXPECT_DOUBLE_EQ(latency.total_seconds(), 3 * 500500e-6);
}

}  // namespace
}  // namespace ringstep::test
