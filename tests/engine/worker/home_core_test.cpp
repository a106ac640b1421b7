#include "worker/home_core.hpp"

#include <gtest/gtest.h>

namespace ringstep::internal {
namespace {

using namespace std::chrono_literals;

constexpr os::CoreTime kAlone{.ran = 12ms, .waited = 0ms};
constexpr os::CoreTime kBesideABusyProcess{.ran = 6ms, .waited = 6ms};

/// Reviews periods of one kind until the worker leaves, and returns for how long.
os::Duration next_absence(CoreBackoff& backoff, const os::CoreTime& period) {
  for (int review = 0; review < 100; ++review) {
    if (const os::Duration absence = backoff.update(period); absence > 0ms) return absence;
  }
  return 0ms;
}

TEST(CoreBackoff, StaysOnACoreThatItMostlyHas) {
  CoreBackoff backoff;
  EXPECT_EQ(next_absence(backoff, kAlone), 0ms);
  EXPECT_EQ(next_absence(backoff, {.ran = 9ms, .waited = 3ms}), 0ms);
}

TEST(CoreBackoff, StaysWhereTheSystemCountsNoTime) {
  CoreBackoff backoff;
  EXPECT_EQ(next_absence(backoff, {}), 0ms);
}

TEST(CoreBackoff, ForgivesAPassingTask) {
  CoreBackoff backoff;
  for (int task = 0; task < 10; ++task) {
    EXPECT_EQ(backoff.update({.ran = 4ms, .waited = 8ms}), 0ms);
    EXPECT_EQ(backoff.update(kAlone), 0ms);
  }
}

TEST(CoreBackoff, ALongQuietTimeDoesNotDelayLeaving) {
  CoreBackoff backoff;
  next_absence(backoff, kAlone);
  EXPECT_EQ(backoff.update(kBesideABusyProcess), 0ms);
  EXPECT_EQ(backoff.update(kBesideABusyProcess), 0ms);
  EXPECT_EQ(backoff.update(kBesideABusyProcess), 64ms);
}

TEST(CoreBackoff, KeepsAwayLongerWhileTheNeighbourStaysButAlwaysComesBack) {
  CoreBackoff backoff;
  for (const auto absence : {64ms, 256ms, 1000ms, 1000ms}) {
    EXPECT_EQ(next_absence(backoff, kBesideABusyProcess), absence);
  }
  next_absence(backoff, kAlone);
  EXPECT_EQ(next_absence(backoff, kBesideABusyProcess), 64ms);
}

TEST(CoreBackoff, GetsAFairTrialAfterItsReturn) {
  CoreBackoff backoff;
  for (int absences = 0; absences < 3; ++absences) next_absence(backoff, kBesideABusyProcess);
  EXPECT_EQ(backoff.update(kBesideABusyProcess), 0ms);
  EXPECT_EQ(backoff.update(kAlone), 0ms);
  EXPECT_EQ(next_absence(backoff, kBesideABusyProcess), 64ms);
}

}  // namespace
}  // namespace ringstep::internal
