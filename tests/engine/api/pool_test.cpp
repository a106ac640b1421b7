#include "facts.hpp"
#include "ringstep/engine/eigen.hpp"
#include "scripted.hpp"

namespace ringstep::test {
namespace {

using Ids = std::vector<uint32_t>;

TEST(Pool, BatchesOutliveTheRingAndThePool) {
  for (const uint32_t size : {1, 7}) {  // One env's results come through the mailbox.
    std::vector<Batch> kept;
    {
      VectorEnv envs(scripted_pool(size, 3));
      envs.pool().set("length", 100);
      envs.reset();
      for (int step = 0; step < 40; ++step) kept.push_back(envs.step(Ints(size, step % 9)));
      EXPECT_GT(envs.pool().stats().copied_batches, 0);
    }
    for (int step = 0; step < 40; ++step) {
      EXPECT_EQ(observed(kept[step])[3 * size - 2], step + 1);
      EXPECT_EQ(ints(kept[step].rewards()), Ints(size, step % 9));
    }
  }
}

TEST(Pool, EigenViewsABatchInPlace) {
  VectorEnv envs(scripted_pool(3, 2));
  const Batch first = envs.reset({.seed = 1});
  const auto observations = observation_matrix<int32_t>(first);
  EXPECT_EQ(observations.data(), first.observations<int32_t>().data());
  const Eigen::VectorXi seeds = observations.col(2);
  EXPECT_EQ(reward_matrix(envs.step(seeds)), Eigen::Vector3d(1, 2, 3));
  EXPECT_EQ(code_of([&] { observation_matrix<float>(first); }), ErrorCode::kInvalidArgument);
}

TEST(Pool, ActionsAreCastOnlyIfTheyFitAndARefusalChangesNothing) {
  VectorEnv envs(scripted_pool(2, 2));
  EXPECT_EQ(code_of([&] { envs.step(Ints{0, 0}); }), ErrorCode::kNeedsReset);
  envs.reset();
  for (const std::vector<double>& bad : {std::vector{1.0, 0.5}, {1.0, 10.0}, {-1.0, 0.0}, {1.0}}) {
    EXPECT_EQ(code_of([&] { envs.step(bad); }), ErrorCode::kInvalidArgument);
  }
  const Batch batch = envs.step(std::vector{1.0, 8.0});
  EXPECT_EQ(observed(batch), (Ints{1, 1, 0, 1, 1, 0}));
  EXPECT_EQ(ints(batch.rewards()), (Ints{1, 8}));
}

TEST(Pool, AFailedEnvIsNamedAndWorksAfterAReset) {
  VectorEnv envs(scripted_pool(3, 2));
  envs.reset();
  try {
    envs.step(Ints{0, 0, 9});
    FAIL();
  } catch (const EnvError& error) {
    EXPECT_TRUE(mentions(error.what(), {"env 2:", "nine", "step"}));
    EXPECT_EQ(error.env_index(), 2);
  }
  EXPECT_EQ(code_of([&] { envs.step(Ints{0, 0, 0}); }), ErrorCode::kNeedsReset);
  envs.reset();
  EXPECT_EQ(ints(envs.step(Ints{1, 2, 3}).rewards()), (Ints{1, 2, 3}));
}

TEST(Pool, ParametersAreReadAndWrittenByEnv) {
  const Pool pool = scripted_pool(3, 2);
  pool.set("length", 9, Ids{1});
  EXPECT_EQ(pool.get("length", 1), Value(9));
  EXPECT_EQ(pool.get("length", 2), Value(3));
  EXPECT_EQ(code_of([&] { pool.get("width", 0); }), ErrorCode::kEnv);
  EXPECT_EQ(code_of([&] { pool.get("length", 3); }), ErrorCode::kInvalidArgument);
  pool.close();
  EXPECT_EQ(code_of([&] { pool.get("length", 0); }), ErrorCode::kClosed);
}

TEST(Pool, AViewMustResetWhatAnotherDroveLast) {
  const Pool pool = scripted_pool(2, 1);
  VectorEnv first(pool);
  VectorEnv second(pool, AutoresetMode::kSameStep);
  first.reset();
  second.reset();
  EXPECT_EQ(code_of([&] { first.step(Ints{0, 0}); }), ErrorCode::kNeedsReset);
  EXPECT_EQ(observed(second.step(Ints{0, 0}))[0], 3);
}

TEST(Pool, MoreCommandsThanTheRingHoldsAllArrive) {
  constexpr uint32_t kSize = 200;
  VectorEnv envs(scripted_pool(kSize, 2));
  envs.reset();
  for (uint32_t env = kSize; env-- > 0;) envs.send(Ints{static_cast<int32_t>(env % 9)}, Ids{env});
  const Batch batch = envs.recv(kSize);
  ASSERT_EQ(batch.size(), kSize);
  for (uint32_t row = 0; row < kSize; ++row) {
    EXPECT_EQ(batch.rewards()[row], batch.env_ids()[row] % 9);
    EXPECT_EQ(batch.info(row)["step"], Value(1));
  }
}

TEST(Pool, FirstReadyRefusesWhatCannotWork) {
  VectorEnv envs(scripted_pool(4, 2));
  envs.reset();
  EXPECT_EQ(code_of([&] { envs.recv(); }), ErrorCode::kNotPending);
  EXPECT_EQ(code_of([&] { envs.send(Ints{0, 0}, Ids{1, 1}); }), ErrorCode::kInvalidArgument);
  envs.send(Ints{1, 9, 3}, Ids{1, 3, 0});
  EXPECT_EQ(code_of([&] { envs.send(Ints{0}, Ids{3}); }), ErrorCode::kPending);
  EXPECT_EQ(code_of([&] { envs.recv(3); }), ErrorCode::kEnv);
  const Batch others = envs.recv(2);
  EXPECT_EQ(ints(others.env_ids()), (Ints{1, 0}));
  EXPECT_EQ(ints(others.rewards()), (Ints{1, 3}));
}

}  // namespace
}  // namespace ringstep::test
