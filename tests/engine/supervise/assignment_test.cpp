#include "supervise/assignment.hpp"

#include <gtest/gtest.h>

namespace ringstep::internal {
namespace {

TEST(Assignment, EveryEnvHasOneWorkerAndSharesDifferByOneAtMost) {
  for (uint32_t size = 1; size <= 40; ++size) {
    for (uint32_t workers = 1; workers <= size; ++workers) {
      const Assignment assignment({Node{{0, size}, {0, workers}}});
      uint32_t env = 0;
      for (uint32_t worker = 0; worker < assignment.workers(); ++worker) {
        const Range envs = assignment.envs_of(worker);
        ASSERT_EQ(envs.first, env);
        ASSERT_LE(envs.count - size / workers, 1U);
        for (; env < envs.end(); ++env) ASSERT_EQ(assignment.worker_of(env), worker);
      }
      ASSERT_EQ(env, size);
    }
  }
}

TEST(Assignment, EachNodeSharesItsOwnEnvsAmongItsOwnWorkers) {
  const Assignment assignment({{{0, 4}, {0, 1}}, {{4, 5}, {1, 2}}});
  EXPECT_EQ(assignment.envs_of(0), (Range{0, 4}));
  EXPECT_EQ(assignment.envs_of(1), (Range{4, 2}));
  EXPECT_EQ(assignment.envs_of(2), (Range{6, 3}));
  EXPECT_EQ(assignment.node_envs_of(2), (Range{4, 5}));
}

TEST(Assignment, TheLargestPoolDoesNotOverflow) {
  constexpr uint32_t kSize = (1U << 30) - 1;
  const Assignment assignment({Node{{0, kSize}, {0, 1000}}});
  EXPECT_EQ(assignment.worker_of(kSize - 1), 999U);
  EXPECT_EQ(assignment.envs_of(500).first, kSize / 2);
}

}  // namespace
}  // namespace ringstep::internal
