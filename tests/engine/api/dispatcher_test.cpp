#include <gtest/gtest.h>
#ifndef _WIN32
#include <sys/resource.h>
#include <sys/wait.h>
#endif

#include <future>

#include "obedient.hpp"
#include "ringstep/ringstep.hpp"

namespace ringstep {
namespace {

using namespace obedient;
using namespace std::chrono_literals;
using Ids = std::vector<uint32_t>;
using Numbers = std::vector<int64_t>;

template <class Call>
std::optional<ErrorCode> failure_of(Call&& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.code();
  }
  return std::nullopt;
}

Numbers observed(const Batch& batch) {
  return {batch.observations<int64_t>().begin(), batch.observations<int64_t>().end()};
}

/// Envs 0 and 1 share a worker, as do 2 and 3.
class DispatcherTest : public testing::Test {
 protected:
  void open(PoolOptions options = {}) {
    options.num_workers = 2;
    pool.emplace(EnvSource::native(OBEDIENT_ENV, Value::Dict{{"gate", gate.path()}}), 4, options);
    dispatcher.emplace(*pool);
    dispatcher->reset({.seed = 10}, Ids{0, 1, 2, 3});
  }
  void TearDown() override { gate.open(); }

  Numbers step(uint32_t env, int64_t order = kStep) {
    return observed(dispatcher->step(Numbers{order}, Ids{env}));
  }
  std::optional<ErrorCode> step_failure(uint32_t env, int64_t order = kStep) {
    return failure_of([&] { step(env, order); });
  }
  /// An actor whose env is stuck at the gate when this returns.
  std::future<std::optional<ErrorCode>> blocked_actor(uint32_t env) {
    auto actor = std::async(std::launch::async, [this, env] { return step_failure(env, kBlock); });
    gate.wait_until_reached();
    return actor;
  }

  Gate gate;
  std::optional<Pool> pool;
  std::optional<Dispatcher> dispatcher;
};

class DispatcherWorkers : public testing::TestWithParam<uint32_t> {};

TEST_P(DispatcherWorkers, EachActorGetsTheTrajectoriesOfLockStep) {
  constexpr uint32_t kActors = 6;
  constexpr size_t kSteps = 150;
  const uint32_t workers = GetParam();
  const auto mode = static_cast<AutoresetMode>(workers % 3);
  const EnvSource source = EnvSource::native(OBEDIENT_ENV);
  const auto action = [](size_t step, uint32_t env) {
    return step % (env + 5) == 4 ? kEnd : kStep;
  };

  VectorEnv reference(Pool(source, 2 * kActors, {.num_workers = 0}), mode);
  std::vector<Batch> expected;
  expected.push_back(reference.reset({.seed = 5}));
  for (size_t step = 0; step < kSteps; ++step) {
    Numbers actions(reference.size());
    for (uint32_t env = 0; env < actions.size(); ++env) actions[env] = action(step, env);
    expected.push_back(reference.step(actions));
  }

  Dispatcher dispatcher(Pool(source, 2 * kActors, {.num_workers = workers}), mode);
  std::vector<std::jthread> actors(kActors);
  for (uint32_t actor = 0; actor < kActors; ++actor) {
    actors[actor] = std::jthread([&, actor] {
      const Ids mine{actor + kActors, actor};  // on two workers, and out of order
      std::vector<Batch> kept;
      kept.push_back(dispatcher.reset({.seed = 5}, mine));
      for (size_t step = 0; step < kSteps; ++step) {
        kept.push_back(dispatcher.step(Numbers{action(step, mine[0]), action(step, actor)}, mine));
      }
      for (size_t i = 0; i < kept.size(); ++i) {
        ASSERT_TRUE(std::ranges::equal(kept[i].env_ids(), mine));
        for (uint32_t row = 0; row < 2; ++row) {
          const auto of = [](const Batch& batch, size_t at) {
            const auto last = batch.final_observation<int64_t>(at);
            const auto now = batch.observations<int64_t>().subspan(3 * at, 3);
            return std::tuple(std::vector(now.begin(), now.end()),
                              std::vector(last.begin(), last.end()), batch.info(at),
                              batch.done(at));
          };
          ASSERT_TRUE(of(kept[i], row) == of(expected[i], mine[row])) << "step " << i;
        }
      }
    });
  }
}

INSTANTIATE_TEST_SUITE_P(Counts, DispatcherWorkers, testing::Range(0U, 5U));

TEST_F(DispatcherTest, ASlowEnvHoldsUpNoActorOnAnotherWorker) {
  open();
  auto slow = blocked_actor(0);
  for (int64_t steps = 1; steps <= 20; ++steps) EXPECT_EQ(step(2), (Numbers{2, 12, steps}));
  gate.open();
  EXPECT_EQ(slow.get(), std::nullopt);
}

TEST_F(DispatcherTest, BadRequestsAndFailedEnvsConcernOnlyTheirActor) {
  open();
  auto bystander = blocked_actor(0);
  EXPECT_EQ(step_failure(4), ErrorCode::kInvalidArgument);
  EXPECT_EQ(step_failure(2, 99), ErrorCode::kInvalidArgument);
  EXPECT_EQ(failure_of([&] { dispatcher->reset({}, Ids{2, 2}); }), ErrorCode::kInvalidArgument);
  EXPECT_EQ(step_failure(0), ErrorCode::kPending);
  EXPECT_EQ(failure_of([&] { dispatcher->reset({}, Ids{2, 0}); }), ErrorCode::kPending);
  EXPECT_EQ(step(2), (Numbers{2, 12, 1}));
  EXPECT_THROW(step(2, kFail), EnvError);
  EXPECT_EQ(step_failure(2), ErrorCode::kNeedsReset);
  EXPECT_EQ(step(3), (Numbers{3, 13, 1}));
  EXPECT_EQ(observed(dispatcher->reset({.seeds = {7}}, Ids{2})), (Numbers{2, 7, 0}));
  gate.open();
  EXPECT_EQ(bystander.get(), std::nullopt);
}

TEST_F(DispatcherTest, ADeadWorkerFailsEveryActorFromThenOn) {
  open();
  auto bystander = blocked_actor(0);
  EXPECT_EQ(step_failure(2, kDie), ErrorCode::kWorkerDied);
  EXPECT_EQ(bystander.get(), ErrorCode::kWorkerDied);
  EXPECT_EQ(step_failure(1), ErrorCode::kWorkerDied);
}

TEST_F(DispatcherTest, AReplacedWorkerTruncatesOnlyItsOwnEnvs) {
  open({.max_restarts = 1, .on_warning = [](const std::string&) {}});
  const Batch batch = dispatcher->step(Numbers{kStep, kDie}, Ids{0, 2});
  EXPECT_FALSE(batch.done(0));
  EXPECT_EQ(batch.truncated()[1], 1);
  EXPECT_EQ(batch.info(1)["restarted"], Value(true));
}

TEST_F(DispatcherTest, AnOverdueWorkerFailsOnlyItsActorsWhoThenReset) {
  open({.worker_timeout = 1500ms});
  auto slow = blocked_actor(0);
  auto neighbour = std::async(std::launch::async, [&] { return step_failure(1); });
  while (neighbour.wait_for(0s) != std::future_status::ready)
    ASSERT_EQ(step_failure(2), std::nullopt);
  EXPECT_EQ(slow.get(), ErrorCode::kTimeout);
  EXPECT_EQ(neighbour.get(), ErrorCode::kTimeout);
  EXPECT_EQ(step_failure(0), ErrorCode::kPending);
  gate.open();
  EXPECT_EQ(observed(dispatcher->reset({.seed = 0}, Ids{1, 0})), (Numbers{1, 1, 0, 0, 0, 0}));
  EXPECT_EQ(step(0), (Numbers{0, 0, 1}));
}

TEST_F(DispatcherTest, WhatOnWaitThrowsEndsTheCallsInProgress) {
  static std::atomic<bool> interrupt;
  interrupt = false;
  open({.on_wait = [] {
    if (interrupt.exchange(false)) throw Error(ErrorCode::kResource, "interrupted");
  }});
  auto slow = blocked_actor(0);
  interrupt = true;
  EXPECT_EQ(slow.get(), ErrorCode::kResource);
  EXPECT_EQ(step(2), (Numbers{2, 12, 1}));
}

TEST_F(DispatcherTest, ClosingReleasesAWaitingActorAndGivesThePoolBack) {
  open();
  EXPECT_EQ(failure_of([&] { pool->stats(); }), ErrorCode::kConcurrent);
  EXPECT_EQ(failure_of([&] { const Dispatcher second(*pool); }), ErrorCode::kConcurrent);
  auto slow = blocked_actor(0);
  dispatcher->close();
  EXPECT_EQ(slow.get(), ErrorCode::kClosed);
  EXPECT_EQ(step_failure(2), ErrorCode::kClosed);
  dispatcher.reset();
  gate.open();
  EXPECT_EQ(VectorEnv(*pool).reset().size(), 4U);
}

TEST_F(DispatcherTest, DestructionWaitsForNoEnv) {
  open();
  dispatcher.reset();
  auto doomed = std::make_unique<Dispatcher>(*pool);
  doomed->reset({}, Ids{0});
  auto slow = std::async(std::launch::async, [inside = doomed.get()] {
    return failure_of([&] { inside->step(Numbers{kBlock}, Ids{0}); });
  });
  gate.wait_until_reached();
  doomed.reset();
  EXPECT_EQ(slow.get(), ErrorCode::kClosed);
}

TEST_F(DispatcherTest, ClosingStopsBusyActorsWhereverTheyAre) {
  open();
  for (int round = 0; round < 30; ++round) {
    dispatcher.emplace(*pool);
    std::atomic<int> steps = 0;
    std::vector<std::jthread> actors(4);
    for (uint32_t env = 0; env < 4; ++env) {
      actors[env] = std::jthread([&, env] {
        const auto run = [&] {
          for (dispatcher->reset({}, Ids{env});; ++steps) step(env);
        };
        EXPECT_EQ(failure_of(run), ErrorCode::kClosed);
      });
    }
    while (steps < round) std::this_thread::yield();
    const std::jthread rival([&] { dispatcher->close(); });
    dispatcher->close();
  }
}

#ifndef _WIN32
TEST_F(DispatcherTest, ItSleepsWhileNobodyAsks) {
  open();
  std::this_thread::sleep_for(50ms);
  rusage before{};
  rusage after{};
  const std::clock_t start = std::clock();
  getrusage(RUSAGE_SELF, &before);
  std::this_thread::sleep_for(500ms);
  getrusage(RUSAGE_SELF, &after);
  EXPECT_LT(std::clock() - start, CLOCKS_PER_SEC / 20);
  EXPECT_LT(after.ru_nvcsw - before.ru_nvcsw, 25);
  EXPECT_EQ(step(0), (Numbers{0, 10, 1}));
}

TEST_F(DispatcherTest, AForkedChildIsRefusedAndDoesNotHang) {
  open();
  const pid_t child = fork();
  if (child == 0) {
    const bool refused = step_failure(0) == ErrorCode::kClosed;
    dispatcher.reset();
    _exit(refused ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(step(0), (Numbers{0, 10, 1}));
}
#endif

}  // namespace
}  // namespace ringstep
