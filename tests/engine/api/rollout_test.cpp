#include <random>

#include "obedient.hpp"
#include "scripted.hpp"
#include "system.hpp"

namespace ringstep::test {
namespace {

using Orders = std::vector<int64_t>;

Pool obedient_pool(uint32_t envs, PoolOptions options) {
  options.on_warning = [](const std::string&) {};
  return {EnvSource::native(OBEDIENT_ENV), envs, options};
}

/// All that a user can see of a batch.
std::string describe(const Batch& batch) {
  const auto text = [](auto span) {
    return std::string(reinterpret_cast<const char*>(span.data()), span.size_bytes());
  };
  std::string all = text(batch.observation_bytes()) + text(batch.rewards()) +
                    text(batch.terminated()) + text(batch.truncated());
  for (uint32_t row = 0; row < batch.size(); ++row) {
    all += text(batch.final_observation_bytes(row));
    for (const Value& info : {batch.info(row), batch.final_info(row)}) {
      for (const auto& [key, item] : info.as<Value::Dict>())
        all += key + std::to_string(item.number());
    }
  }
  return all;
}

void expect_same_as_steps(VectorEnv& rolled, VectorEnv& stepped, const Orders& orders) {
  const uint32_t size = rolled.size();
  const uint32_t steps = orders.size() / size;
  const Rollout rollout = rolled.rollout(orders, steps, {.infos = true});
  for (uint32_t step = 0; step < steps; ++step) {
    const Batch expected = stepped.step(std::span(orders).subspan(size_t{step} * size, size));
    ASSERT_EQ(describe(rollout.step(step)), describe(expected)) << "step " << step;
  }
}

TEST(Rollout, EqualsTheSameStepsInEachModeAndOnAnyWorkers) {
  std::mt19937 random(1);
  for (const auto mode :
       {AutoresetMode::kNextStep, AutoresetMode::kSameStep, AutoresetMode::kDisabled}) {
    for (const uint32_t workers : {0, 1, 3}) {
      for (const char* name : {OBEDIENT_ENV, "ringstep/CartPole-v1"}) {
        VectorEnv rolled(Pool(EnvSource::native(name), 7, {.num_workers = workers}), mode);
        VectorEnv stepped(Pool(EnvSource::native(name), 7, {.num_workers = 0}), mode);
        rolled.reset({.seed = 5});
        stepped.reset({.seed = 5});
        for (const size_t steps : {1, 40, 0, 9}) {
          Orders orders(steps * 7);
          for (int64_t& order : orders) order = random() % 5 == 0 ? 1 : 0;
          expect_same_as_steps(rolled, stepped, orders);
        }
        EXPECT_EQ(rolled.pool().stats().steps, 350U);
      }
    }
  }
}

TEST(Rollout, AResetAndALostEpisodeAreNoTransitions) {
  VectorEnv envs(obedient_pool(2, {.num_workers = 2, .max_restarts = 1}));
  envs.reset();
  const Rollout rollout = envs.rollout(Orders{obedient::kEnd, 0, 0, 0, 0, obedient::kDie}, 3);
  EXPECT_EQ(rollout.valid(), (std::vector<uint8_t>{1, 1, 0, 1, 1, 0}));
}

TEST(Rollout, RecordsThatOverflowTheChannelAllArrive) {
  VectorEnv rolled(obedient_pool(4, {.num_workers = 2}), AutoresetMode::kSameStep);
  VectorEnv stepped(obedient_pool(4, {.num_workers = 0}), AutoresetMode::kSameStep);
  rolled.reset();
  stepped.reset();
  expect_same_as_steps(rolled, stepped, Orders(size_t{4} * 2000, obedient::kEnd));
}

TEST(Rollout, AReplacementGoesOnAtTheStepThatWasLost) {
  for (const auto mode : {AutoresetMode::kNextStep, AutoresetMode::kSameStep}) {
    VectorEnv rolled(obedient_pool(4, {.num_workers = 2, .max_restarts = 2}), mode);
    VectorEnv stepped(obedient_pool(4, {.num_workers = 2, .max_restarts = 2}), mode);
    rolled.reset({.seed = 1});
    stepped.reset({.seed = 1});
    Orders orders(size_t{4} * 12);
    orders[4 * 2 + 2] = obedient::kEnd;
    orders[4 * 5 + 3] = orders[4 * 9 + 2] = obedient::kDie;
    expect_same_as_steps(rolled, stepped, orders);
    EXPECT_EQ(rolled.pool().stats().restarts, 2U);
  }
}

TEST(Rollout, AnEnvThatFailsSitsOutTheRest) {
  VectorEnv envs(obedient_pool(3, {.num_workers = 1}));
  envs.reset({.seed = 0});
  Orders orders(size_t{3} * 6);
  orders[3 * 2 + 1] = obedient::kFail;
  EXPECT_EQ(code_of([&] { envs.rollout(orders, 6); }), ErrorCode::kEnv);
  EXPECT_EQ(code_of([&] { envs.rollout(orders, 6); }), ErrorCode::kNeedsReset);
  const Batch after = envs.reset({.seed = 7}, std::vector<uint8_t>{0, 1, 0});
  EXPECT_TRUE(std::ranges::equal(after.observations<int64_t>(), Orders{0, 0, 6, 1, 8, 0, 2, 2, 6}));
}

TEST(Rollout, AnEnvErrorHasTheOtherEnvsResults) {
  VectorEnv envs(obedient_pool(3, {.num_workers = 1}));
  const auto error_of = [&](auto&& call) -> EnvError {
    envs.reset({.seed = 0});
    try {
      call();
    } catch (const EnvError& error) {
      return error;
    }
    throw std::logic_error("no env has failed");
  };
  const EnvError of_step = error_of([&] { envs.step(Orders{0, obedient::kFail, obedient::kEnd}); });
  EXPECT_EQ(of_step.rollout(), nullptr);
  EXPECT_TRUE(
      std::ranges::equal(of_step.batch()->observations<int64_t>(), Orders{0, 0, 1, 2, 2, 1}));
  EXPECT_TRUE(of_step.batch()->done(1));

  Orders orders(size_t{3} * 3);
  orders[3 + 1] = obedient::kFail;
  const EnvError of_rollout = error_of([&] { envs.rollout(orders, 3); });
  EXPECT_EQ(of_rollout.batch(), nullptr);
  EXPECT_EQ(of_rollout.rollout()->valid(), (std::vector<uint8_t>{1, 1, 1, 1, 0, 1, 1, 0, 1}));
  const Batch last = of_rollout.rollout()->step(2);
  EXPECT_TRUE(std::ranges::equal(last.observations<int64_t>(), Orders{0, 0, 3, 0, 0, 0, 2, 2, 3}));
}

TEST(Rollout, ResultsThatAreHeldAreNeverWrittenAgain) {
  std::vector<Rollout> kept;
  {
    VectorEnv envs(obedient_pool(2, {.num_workers = 2}));
    envs.reset();
    for (int i = 0; i < 12; ++i) kept.push_back(envs.rollout(Orders(6), 3));
  }
  for (size_t i = 0; i < kept.size(); ++i) {
    const auto observations = kept[i].observations<int64_t>();
    ASSERT_EQ(observations.size(), 24U);
    EXPECT_EQ(observations[2], 3 * i);
    EXPECT_EQ(observations.back(), 3 * i + 3);
  }
}

TEST(Rollout, ARefusedOneChangesNothing) {
  VectorEnv envs(obedient_pool(2, {.num_workers = 1}));
  envs.reset({.seed = 0});
  const Snapshot start = envs.snapshot();
  envs.step(Orders{0, 0});
  const auto refusal = [&](const Actions& actions, uint32_t steps) {
    return code_of([&] { envs.rollout(actions, steps, {.start = &start}); });
  };
  EXPECT_EQ(refusal(Orders{0, 0, 0}, 2), ErrorCode::kInvalidArgument);
  EXPECT_EQ(refusal(Orders{0, 0}, 2), ErrorCode::kInvalidArgument);
  EXPECT_EQ(refusal(Orders{0, 0}, 0), ErrorCode::kInvalidArgument);
  EXPECT_EQ(refusal(Orders{0, 0, 0, 99}, 2), ErrorCode::kInvalidArgument);
  EXPECT_EQ(refusal(Orders{0, 0}, UINT32_MAX), ErrorCode::kResource);
  EXPECT_EQ(code_of([&] { envs.rollout_wait(); }), ErrorCode::kNotPending);
  EXPECT_EQ(envs.step(Orders{0, 0}).observations<int64_t>()[2], 2);
}

TEST(Snapshot, KeepsPlansForAReplacementToo) {
  VectorEnv envs(obedient_pool(2, {.num_workers = 2, .max_restarts = 1}), AutoresetMode::kSameStep);
  const std::vector<uint32_t> both{0, 1};
  envs.reset();
  envs.set_autoreset({.seed = 30}, both);
  const Snapshot saved = Snapshot::from_bytes(envs.snapshot(std::vector{1U}).to_bytes());
  EXPECT_EQ(saved.env_ids(), std::vector{1U});
  envs.set_autoreset({.seed = 70}, both);
  EXPECT_THROW(envs.restore(saved), Error);  // It could mean to put it back, or to clone it.
  envs.restore(saved, both);
  const Batch batch = envs.step(Orders{obedient::kDie, obedient::kEnd});
  EXPECT_TRUE(std::ranges::equal(batch.observations<int64_t>(), Orders{0, 31, 0, 1, 31, 0}));
}

TEST(Snapshot, IsRestoredByAWorkerThatReplacesADeadOne) {
  VectorEnv envs(obedient_pool(2, {.num_workers = 2, .max_restarts = 1}));
  envs.reset({.seed = 4});
  envs.step(Orders{0, obedient::kEnd});
  const Snapshot saved = envs.snapshot();
  on_system::kill(envs.pool().worker_pids()[1]);
  EXPECT_TRUE(envs.restore(saved).done(1));
  // The reset that was due is unseeded, and gets no seed for being the replacement's first.
  EXPECT_TRUE(std::ranges::equal(envs.step(Orders{0, 0}).observations<int64_t>(),
                                 Orders{0, 4, 2, 1, -1, 0}));
  EXPECT_EQ(envs.pool().stats().restarts, 1U);
}

}  // namespace
}  // namespace ringstep::test
