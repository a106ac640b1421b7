#include <random>

#include "scripted.hpp"
#include "values/c_value.hpp"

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

}  // namespace
}  // namespace ringstep::test
