#include "scripted.hpp"

namespace ringstep::test {
namespace {

/// By the number of workers.
using Autoreset = testing::TestWithParam<uint32_t>;
INSTANTIATE_TEST_SUITE_P(Workers, Autoreset, testing::Values(0, 1, 2));

TEST_P(Autoreset, NextStepSpendsAStepOnTheReset) {
  VectorEnv envs(scripted_pool(2, GetParam()));
  EXPECT_EQ(observed(envs.reset({.seed = 5})), (Ints{1, 0, 5, 1, 0, 6}));
  const Batch ending = envs.step(Ints{3, 4});
  const Batch next = envs.step(Ints{3, 4});
  EXPECT_EQ(observed(ending), (Ints{1, 1, 5, 1, 1, 6}));
  EXPECT_EQ(ints(ending.terminated()), (Ints{1, 0}));
  EXPECT_TRUE(ending.final_observation<int32_t>(0).empty());
  EXPECT_EQ(observed(next), (Ints{2, 0, 0, 1, 2, 6}));
  EXPECT_EQ(ints(next.rewards()), (Ints{0, 4}));
  EXPECT_EQ(ints(next.terminated()), (Ints{0, 1}));
}

TEST_P(Autoreset, SameStepKeepsTheFinalObservationAndInfo) {
  VectorEnv envs(scripted_pool(2, GetParam()), AutoresetMode::kSameStep);
  envs.reset({.seed = 5});
  const Batch batch = envs.step(Ints{3, 4});
  EXPECT_EQ(observed(batch), (Ints{2, 0, 0, 1, 1, 6}));
  EXPECT_EQ(ints(batch.rewards()), (Ints{3, 4}));
  EXPECT_EQ(ints(batch.final_observation<int32_t>(0)), (Ints{1, 1, 5}));
  EXPECT_EQ(batch.final_info(0)["step"], Value(1));
  EXPECT_EQ(batch.info(0), Value(Value::Dict{}));
  EXPECT_EQ(batch.info(1)["step"], Value(1));
}

TEST_P(Autoreset, DisabledParksAnEnvUntilAMaskResetsIt) {
  VectorEnv envs(scripted_pool(2, GetParam()), AutoresetMode::kDisabled);
  envs.reset();
  envs.step(Ints{3, 4});
  const Batch parked = envs.step(Ints{3, 4});
  EXPECT_EQ(observed(parked), (Ints{1, 1, 0, 1, 2, 0}));
  EXPECT_EQ(ints(parked.rewards()), (Ints{0, 4}));
  EXPECT_EQ(ints(parked.terminated()), (Ints{1, 1}));
  const std::vector<uint8_t> mask{0, 1};
  EXPECT_EQ(observed(envs.reset({.seeds = {1, 2}}, mask)), (Ints{1, 1, 0, 2, 0, 2}));
  EXPECT_EQ(ints(envs.step(Ints{3, 4}).rewards()), (Ints{0, 4}));
}

TEST_P(Autoreset, ArgumentsForOneResetComeBeforeTheStandingOnes) {
  VectorEnv envs(scripted_pool(1, GetParam()), AutoresetMode::kSameStep);
  const std::vector<uint32_t> first{0};
  envs.set_autoreset({.options = Value::Dict{{"level", 2}}}, first);
  envs.set_autoreset({.seed = 8}, first, true);
  envs.reset();
  EXPECT_EQ(observed(envs.step(Ints{0})), (Ints{2, 0, 8}));
  EXPECT_EQ(envs.step(Ints{0}).info(0)["level"], Value(2));
  EXPECT_EQ(envs.step(Ints{0}).info(0)["level"], Value(2));
}

TEST_P(Autoreset, ASingleEnvStopsAtItsEpisodesEnd) {
  SingleEnv env(scripted_pool(3, GetParam()), 1);
  EXPECT_EQ(ints(env.reset(7).observation<int32_t>()), (Ints{1, 0, 7}));
  EXPECT_FALSE(env.step(Ints{2}).terminated());
  const Transition last = env.step(Ints{5});
  EXPECT_TRUE(last.terminated());
  EXPECT_EQ(last.reward(), 5);
  EXPECT_EQ(code_of([&] { env.step(Ints{0}); }), ErrorCode::kNeedsReset);
}

}  // namespace
}  // namespace ringstep::test
