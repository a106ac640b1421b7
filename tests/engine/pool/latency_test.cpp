#include "pool/latency.hpp"

#include <gtest/gtest.h>

namespace ringstep::internal {
namespace {

TEST(Latency, PercentilesAreWithinABucket) {
  Latency latency;
  for (int micros = 1; micros <= 1000; ++micros) latency.add(std::chrono::microseconds(micros), 3);
  EXPECT_NEAR(latency.percentile_seconds(0.5), 500e-6, 20e-6);
  EXPECT_NEAR(latency.percentile_seconds(0.99), 990e-6, 40e-6);
  EXPECT_DOUBLE_EQ(latency.total_seconds(), 3 * 500500e-6);
}

}  // namespace
}  // namespace ringstep::internal
