#include "worker/home_core.hpp"

#include <gtest/gtest.h>

namespace ringstep::internal {
namespace {

using namespace std::chrono_literals;

constexpr os::CoreTime kAlone{.ran = 12ms, .waited = 0ms};
constexpr os::CoreTime kBesideABusyProcess{.ran = 6ms, .waited = 6ms};

/// Reviews periods of one kind until the worker leaves, and returns for how long.
os::Duration next_absence(Tenancy& tenancy, const os::CoreTime& period) {
  for (int review = 0; review < 100; ++review) {
    if (const os::Duration absence = tenancy.judge(period); absence > 0ms) return absence;
  }
  return 0ms;
}

TEST(Tenancy, StaysOnACoreThatItMostlyHas) {
  Tenancy tenancy;
  EXPECT_EQ(next_absence(tenancy, kAlone), 0ms);
  EXPECT_EQ(next_absence(tenancy, {.ran = 9ms, .waited = 3ms}), 0ms);
}

TEST(Tenancy, StaysWhereTheSystemCountsNoTime) {
  Tenancy tenancy;
  EXPECT_EQ(next_absence(tenancy, {}), 0ms);
}

TEST(Tenancy, ForgivesAPassingTask) {
  Tenancy tenancy;
  for (int task = 0; task < 10; ++task) {
    EXPECT_EQ(tenancy.judge({.ran = 4ms, .waited = 8ms}), 0ms);
    EXPECT_EQ(tenancy.judge(kAlone), 0ms);
  }
}

TEST(Tenancy, ALongQuietTimeDoesNotDelayLeaving) {
  Tenancy tenancy;
  next_absence(tenancy, kAlone);
  EXPECT_EQ(tenancy.judge(kBesideABusyProcess), 0ms);
  EXPECT_EQ(tenancy.judge(kBesideABusyProcess), 0ms);
  EXPECT_EQ(tenancy.judge(kBesideABusyProcess), 64ms);
}

TEST(Tenancy, KeepsAwayLongerWhileTheNeighbourStaysButAlwaysComesBack) {
  Tenancy tenancy;
  for (const auto absence : {64ms, 256ms, 1000ms, 1000ms}) {
    EXPECT_EQ(next_absence(tenancy, kBesideABusyProcess), absence);
  }
  next_absence(tenancy, kAlone);
  EXPECT_EQ(next_absence(tenancy, kBesideABusyProcess), 64ms);
}

TEST(Tenancy, GetsAFairTrialAfterItsReturn) {
  Tenancy tenancy;
  for (int absences = 0; absences < 3; ++absences) next_absence(tenancy, kBesideABusyProcess);
  EXPECT_EQ(tenancy.judge(kBesideABusyProcess), 0ms);
  EXPECT_EQ(tenancy.judge(kAlone), 0ms);
  EXPECT_EQ(next_absence(tenancy, kBesideABusyProcess), 64ms);
}

}  // namespace
}  // namespace ringstep::internal
