#include "supervise/restart_policy.hpp"

#include <gtest/gtest.h>

namespace ringstep::internal {
namespace {

using enum ErrorCode;
using enum PoolPhase;
using enum Remedy;

TEST(RestartPolicy, ReplacesADeadOrOverdueWorkerUntilTheRestartsAreUsedUp) {
  const RestartPolicy policy{2};
  EXPECT_EQ(policy.decide(kWorkerDied, kRunning, 1), (RestartDecision{kReplace}));
  EXPECT_EQ(policy.decide(kTimeout, kRunning, 1), (RestartDecision{kReplace}));
  EXPECT_EQ(policy.decide(kWorkerDied, kRunning, 2), (RestartDecision{kBreakPool, true}));
  EXPECT_EQ(policy.decide(kTimeout, kRunning, 2), (RestartDecision{kReport, true}));
}

TEST(RestartPolicy, WithoutRestartsDoesNotSayThatTheyAreUsedUp) {
  EXPECT_EQ(RestartPolicy{}.decide(kWorkerDied, kRunning, 0), (RestartDecision{kBreakPool}));
  EXPECT_EQ(RestartPolicy{}.decide(kTimeout, kRunning, 0), (RestartDecision{kReport}));
}

TEST(RestartPolicy, NeverReplacesAfterDamageOrWhileStartingOrClosing) {
  const RestartPolicy policy{9};
  EXPECT_EQ(policy.decide(kCorrupt, kRunning, 0), (RestartDecision{kBreakPool}));
  EXPECT_EQ(policy.decide(kClosed, kRunning, 0), (RestartDecision{kBreakPool}));
  EXPECT_EQ(policy.decide(kWorkerDied, kStarting, 0), (RestartDecision{kBreakPool}));
  for (const ErrorCode fault : {kWorkerDied, kTimeout, kCorrupt}) {
    EXPECT_EQ(policy.decide(fault, kClosing, 0), (RestartDecision{kDropWorker}));
  }
}

}  // namespace
}  // namespace ringstep::internal
