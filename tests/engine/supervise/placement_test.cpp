#include "supervise/placement.hpp"

#include <gtest/gtest.h>

namespace ringstep::internal {
namespace {

constexpr Seconds kTenNanoseconds(10e-9);

TEST(DefaultWorkers, FillTheCoresIfTheWorkIsUnknownOrLarge) {
  for (const std::optional<Seconds> step : {std::optional<Seconds>(), {Seconds(1e-3)}}) {
    EXPECT_EQ(default_workers(64, step, Wait::kAdaptive, 8), 8U);
    EXPECT_EQ(default_workers(3, step, Wait::kAdaptive, 8), 3U);
    EXPECT_EQ(default_workers(56, step, Wait::kSpin, 8), 7U);
    EXPECT_EQ(default_workers(64, step, Wait::kSpin, 1), 1U);
  }
}

TEST(DefaultWorkers, AreTheFewestThatGiveTheShortestLongestShare) {
  EXPECT_EQ(default_workers(16, std::nullopt, Wait::kAdaptive, 12), 8U);
  for (uint32_t size = 1; size < 70; ++size) {
    const auto share = [&](uint32_t workers) { return (size + workers - 1) / workers; };
    for (uint32_t cores = 1; cores < 40; ++cores) {
      for (const std::optional<Seconds> step : {std::optional<Seconds>(), {Seconds(1e-3)}}) {
        const uint32_t workers = default_workers(size, step, Wait::kAdaptive, cores);
        EXPECT_EQ(share(workers), share(cores));
        EXPECT_TRUE(workers == 1 || share(workers - 1) > share(workers));
      }
    }
  }
}

TEST(DefaultWorkers, GrowWithTheWorkFromOneToAllCores) {
  for (const uint32_t cores : {1U, 2U, 64U}) {
    uint32_t before = 1;
    for (uint32_t size = 1; size <= 1U << 29; size *= 2) {
      const uint32_t workers = default_workers(size, kTenNanoseconds, Wait::kAdaptive, cores);
      EXPECT_GE(workers, before);
      EXPECT_TRUE(size > 16 || workers == 1);
      EXPECT_LE(default_workers(size, kTenNanoseconds, Wait::kSleep, cores), workers);
      before = workers;
    }
    EXPECT_EQ(before, cores);
  }
}

}  // namespace
}  // namespace ringstep::internal
