#include "supervise/watchdog.hpp"

#include <gtest/gtest.h>

#include "facts.hpp"
#include "fake_link.hpp"

namespace ringstep::internal {
namespace {

using namespace std::chrono_literals;

/// A worker with envs 4-7, in a step of env 5. The clock is the test's.
struct Watchdogs : testing::Test {
  Watchdogs() {
    link.spec = "known";
    link.post_rows({.op = Op::kStep}, link.envs());
    link.doing = {5, Op::kStep};
  }

  /// One check, after a gap in which the caller has made none.
  std::string after(os::Duration gap, Timeout limit = 10s) {
    const std::optional<Error> error = watchdog.check(link, now += gap, {limit, 60s, stuck});
    return error ? error->what() : "";
  }

  /// Checks twice a second until this time, or until one finds something.
  std::string at(os::Duration time, Timeout limit = 10s) {
    std::string found = after(0s, limit);
    while (found.empty() && now < kStart + time) found = after(500ms, limit);
    return found;
  }

  static constexpr os::Time kStart{1h};
  os::Time now = kStart;
  Timeout stuck;
  FakeLink link{1, {4, 4}};
  Watchdog watchdog;
};

TEST_F(Watchdogs, NameTheEnvThatAWorkerDiedIn) {
  EXPECT_EQ(at(0s), "");
  link.child.end = "was killed by SIGSEGV";
  EXPECT_TRUE(mentions(at(10ms), {"env 5:", "pid 41", "envs 4-7", "SIGSEGV", "during step"}));
}

TEST_F(Watchdogs, ReportAnOverrunWithItsStackOnceForEachLimit) {
  EXPECT_EQ(at(0s), "");
  EXPECT_EQ(at(10s), "");
  EXPECT_TRUE(mentions(at(11s), {"env 5:", "pid 41", "envs 4-7", "limit", "10 s", "during step",
                                 "line 7, in step"}));
  EXPECT_EQ(at(20s), "");
  EXPECT_NE(at(22s), "");
}

TEST_F(Watchdogs, GiveEachEnvTheWholeLimit) {
  for (uint32_t env = 4; env < 8; ++env) {
    link.doing.row = env;
    EXPECT_EQ(at((env - 3) * 9s), "");
  }
}

TEST_F(Watchdogs, GiveTheWholeLimitToAnOperationThatIsRepeated) {
  EXPECT_EQ(at(9s), "");
  ++link.doing.serial;
  EXPECT_EQ(at(18s), "");
  EXPECT_NE(at(20s), "");
}

TEST_F(Watchdogs, CountASuspensionAsATenthOfTheLimit) {
  EXPECT_EQ(at(8s), "");
  EXPECT_EQ(after(5h), "");
  EXPECT_EQ(after(1s), "");
  EXPECT_NE(after(1s), "");
}

TEST_F(Watchdogs, CountWhatAWorkerRanOnASharedCoreHoweverRarelyTheyCheck) {
  const auto after_sharing = [&](os::Duration gap) {
    link.child.times.running += gap / 2;
    link.child.times.queued += gap / 2;
    return after(gap);
  };
  EXPECT_EQ(at(1s), "");
  EXPECT_EQ(after_sharing(8s), "");
  EXPECT_EQ(after_sharing(8s), "");
  EXPECT_NE(after_sharing(8s), "");
}

TEST_F(Watchdogs, DoNotCountTheWaitForATurn) {
  link.doing.op = Op::kQueued;
  EXPECT_EQ(at(100s), "");
  link.child.end = "was killed by SIGKILL";
  EXPECT_NE(after(10ms), "");
}

TEST_F(Watchdogs, DoNotTakeFurtherCommandsForProgress) {
  EXPECT_EQ(at(0s), "");
  link.post_rows({.op = Op::kCall}, link.envs());
  EXPECT_NE(at(11s), "");
}

TEST_F(Watchdogs, GiveACloseItsOwnLimit) {
  link.doing.op = Op::kClose;
  EXPECT_EQ(at(0s), "");
  EXPECT_EQ(at(60s), "");
  EXPECT_TRUE(mentions(at(61s), {"60 s", "close_timeout", "during close"}));
}

TEST_F(Watchdogs, WithoutALimitWaitForEver) {
  EXPECT_EQ(at(0s, {}), "");
  EXPECT_EQ(at(2h, {}), "");
}

TEST_F(Watchdogs, WithoutALimitReportEachStuckOperationOnceWithItsStack) {
  stuck = 300s;
  EXPECT_EQ(at(299s, {}), "");
  EXPECT_TRUE(mentions(at(320s, {}), {"env 5:", "pid 41", "envs 4-7", "stuck", "300 s",
                                      "during step", "line 7, in step"}));
  EXPECT_EQ(at(2h, {}), "");
  link.doing.row = 6;
  EXPECT_TRUE(at(3h, {}).starts_with("env 6"));
  link.doing.row = 7;
  EXPECT_EQ(at(3h, 2h), "");  // The user has said how long a step may take.
}

TEST_F(Watchdogs, AllowAMinuteForLoadingButNotForAConstructor) {
  link.spec.clear();
  link.doing = {.op = Op::kStart};
  EXPECT_EQ(at(0s), "");
  EXPECT_EQ(at(60s), "");
  link.doing = {4, Op::kBuild};
  EXPECT_EQ(at(61s), "");
  EXPECT_TRUE(mentions(at(72s), {"10 s", "during construction"}));
}

}  // namespace
}  // namespace ringstep::internal
