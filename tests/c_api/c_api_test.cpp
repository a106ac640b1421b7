
#include "fixture.hpp"

#include "system.hpp"

namespace {

using namespace obedient;

TEST_F(CApi, TheSpecIsWhatTheEnvDeclared) {
  options.num_workers = RINGSTEP_NO_WORKERS;
  open();
  ringstep_spec spec{.size = sizeof spec};
  ASSERT_OK(ringstep_pool_spec(pool, &spec));
  EXPECT_EQ(std::tuple(spec.num_envs, spec.num_workers), std::tuple(2U, 0U));
  ASSERT_TRUE(spec.observation_count == 1 && spec.action_count == 1 && spec.reward_count == 1);
  const ringstep_tensor& seen = *spec.observations[0];
  EXPECT_TRUE(seen.dtype == RINGSTEP_INT64 && seen.rank == 1 && seen.shape[0] == 3);
  EXPECT_TRUE(seen.low == -1 && seen.high == 1e9 && seen.lows[0] == 0 && seen.lows[1] == -1);
  const ringstep_tensor& order = *spec.actions[0];
  EXPECT_STREQ(order.name, "order");
  EXPECT_TRUE(order.kind == RINGSTEP_DISCRETE && order.high == 4 && order.highs == nullptr);
}

TEST_F(CApi, APoolWaitsAsItIsToldAndOptionsFromBeforeThatFieldStillWork) {
  options.wait = 3;
  EXPECT_TRUE(fails(ringstep_pool_open(OBEDIENT_ENV, 2, &options, &pool),
                    RINGSTEP_ERROR_INVALID_ARGUMENT, "RINGSTEP_WAIT_SPIN"));
  for (const int64_t wait :
       {int64_t{RINGSTEP_WAIT_SPIN}, int64_t{RINGSTEP_WAIT_SLEEP}, int64_t{3}}) {
    options.wait = wait;
    if (wait == 3) options.size = offsetof(ringstep_options, wait);
    ringstep_pool_free(std::exchange(pool, nullptr));
    ringstep_vector_free(std::exchange(vector, nullptr));
    open();
    ASSERT_OK(reset());
    ASSERT_OK(step());
    EXPECT_EQ(observed(batch), (Numbers{0, 10, 1, 1, 11, 1}));
  }
}

TEST_F(CApi, AMujocoEnvSaysThatItNeedsAnInterpreter) {
  EXPECT_TRUE(fails(ringstep_pool_open("ringstep/Ant-v5", 1, nullptr, &pool), RINGSTEP_ERROR_ENV,
                    "ringstep_pool_open_gymnasium"));
}

TEST_F(CApi, AResetTakesSeedsOptionsAndAMask) {
  open();
  ASSERT_OK(reset());
  ASSERT_OK(step());
  EXPECT_EQ(observed(batch), (Numbers{0, 10, 1, 1, 11, 1}));
  const uint64_t seeds[] = {4, 2};
  const uint8_t mask[] = {0, 1};
  ringstep_value steps = ringstep_make_int("steps", 30);
  const ringstep_value dict = ringstep_make_dict(nullptr, &steps, 1);
  const ringstep_reset_request request{sizeof request, nullptr, seeds, 2, &dict};
  ASSERT_OK(ringstep_vector_reset(vector, &request, mask, 2, &batch));
  EXPECT_EQ(observed(batch), (Numbers{0, 10, 1, 1, 2, 30}));
}

TEST_F(CApi, NextStepResetsOneStepLaterWithThePlannedSeed) {
  open();
  ASSERT_OK(reset());
  const uint32_t env = 0;
  const uint64_t seed = 77;
  const ringstep_reset_request request{.size = sizeof request, .seed = &seed};
  ASSERT_OK(ringstep_vector_set_autoreset(vector, &request, &env, 1, 1));
  for (const int64_t expected : {77, -1}) {
    ASSERT_OK(step({kEnd, kStep}));
    EXPECT_TRUE(batch.terminated[0] == 1 && batch.terminated[1] == 0 && batch.truncated[0] == 0);
    ASSERT_OK(step());
    EXPECT_EQ(std::tuple(observed(batch)[1], observed(batch)[2]), std::tuple(expected, 0));
  }
}

TEST_F(CApi, SameStepGivesTheFinalObservationAndInfo) {
  open(RINGSTEP_SAME_STEP);
  ASSERT_OK(reset());
  ASSERT_OK(step({kStep, kEnd}));
  EXPECT_EQ(observed(batch), (Numbers{0, 10, 1, 1, -1, 0}));
  void* last = &batch;
  ASSERT_OK(ringstep_batch_final_observation(&batch, 0, 0, &last));
  EXPECT_EQ(last, nullptr);
  ASSERT_OK(ringstep_batch_final_observation(&batch, 1, 0, &last));
  EXPECT_EQ(observed({.count = 1, .observations = last}), (Numbers{1, 11, 1}));
  const ringstep_value* final_info = nullptr;
  const ringstep_value* info = nullptr;
  ASSERT_OK(ringstep_batch_final_info(&batch, 1, &final_info));
  ASSERT_OK(ringstep_batch_info(&batch, 1, &info));
  EXPECT_EQ(ringstep_find(final_info, "steps")->integer, 1);
  EXPECT_EQ(info->first, nullptr);
}

TEST_F(CApi, WithoutAutoresetAFinishedEnvIsParked) {
  open(RINGSTEP_NO_AUTORESET);
  ASSERT_OK(reset());
  ASSERT_OK(step({kEnd, kStep}));
  ASSERT_OK(step());
  EXPECT_EQ(observed(batch), (Numbers{0, 10, 1, 1, 11, 2}));
  EXPECT_EQ(batch.terminated[0], 1);
}

TEST_F(CApi, KeptBatchesOutliveLaterStepsAndThePool) {
  open();
  ASSERT_OK(reset());
  std::vector<ringstep_batch> kept;
  for (int i = 0; i < 10; ++i) {
    ASSERT_OK(step());
    kept.push_back(std::exchange(batch, {.size = sizeof batch}));
  }
  ringstep_stats stats{.size = sizeof stats};
  ASSERT_OK(ringstep_pool_stats(pool, &stats));
  EXPECT_TRUE(stats.steps == 20 && stats.leased_batches == 6 && stats.copied_batches == 5);
  ringstep_vector_free(std::exchange(vector, nullptr));
  ringstep_pool_free(std::exchange(pool, nullptr));
  for (int64_t i = 0; i < 10; ++i) {
    const ringstep_value* info = nullptr;
    ASSERT_OK(ringstep_batch_info(&kept[i], 1, &info));
    EXPECT_EQ(ringstep_find(info, "steps")->integer, i + 1);
    EXPECT_EQ(observed(kept[i]), (Numbers{0, 10, i + 1, 1, 11, i + 1}));
    ringstep_batch_release(&kept[i]);
  }
}

TEST_F(CApi, AnActionMayHaveSeveralTensorsOfAnyFittingType) {
  ringstep_value echo = ringstep_make_int("echo", 1);
  const ringstep_value config = ringstep_make_dict(nullptr, &echo, 1);
  options.config = &config;
  open();
  ASSERT_OK(reset());
  const uint8_t orders[] = {kStep, kEnd};
  const float echoes[] = {1.5, -2};
  const ringstep_actions actions[] = {{sizeof *actions, orders, 2, RINGSTEP_UINT8},
                                      {sizeof *actions, echoes, 2, RINGSTEP_FLOAT32}};
  ASSERT_OK(ringstep_vector_step(vector, actions, 2, &batch));
  EXPECT_TRUE(batch.rewards[0] == 1.5 && batch.rewards[1] == -2 && batch.terminated[1] == 1);
}

TEST_F(CApi, ParametersReachTheEnvsNamed) {
  open(RINGSTEP_NEXT_STEP, SPRING_ENV);
  const uint32_t env = 1;
  const ringstep_value two = ringstep_make_float(nullptr, 2);
  const ringstep_value four = ringstep_make_int(nullptr, 4);
  ASSERT_OK(ringstep_pool_set(pool, "stiffness", &two, nullptr, 0));
  ASSERT_OK(ringstep_pool_set(pool, "stiffness", &four, &env, 1));
  const ringstep_value* value = nullptr;
  ASSERT_OK(ringstep_pool_get(pool, "stiffness", 1, &value));
  EXPECT_EQ(value->number, 4);
  EXPECT_TRUE(fails(ringstep_pool_get(pool, "mass", 1, &value), RINGSTEP_ERROR_ENV, "\"mass\""));
  ASSERT_OK(reset());
  ASSERT_OK(step());
  void* velocities = nullptr;
  ASSERT_OK(ringstep_batch_observations(&batch, 1, &velocities));
  EXPECT_EQ(static_cast<double*>(velocities)[0], -2.0 / 8);
  EXPECT_EQ(static_cast<double*>(velocities)[1], -4.0 / 8);
}

TEST_F(CApi, ASingleViewStopsAtTheEndOfItsEpisode) {
  open();
  ringstep_single* single = nullptr;
  ASSERT_OK(ringstep_single_new(pool, 1, &single));
  const uint64_t seed = 3;
  const Numbers end{kEnd};
  const ringstep_actions action = actions_of(end);
  ASSERT_OK(ringstep_single_reset(single, &seed, nullptr, &batch));
  ASSERT_OK(ringstep_single_step(single, &action, 1, &batch));
  EXPECT_TRUE(
      fails(ringstep_single_step(single, &action, 1, &batch), RINGSTEP_ERROR_NEEDS_RESET, "env 1"));
  EXPECT_EQ(observed(batch), (Numbers{1, 3, 1}));
  ringstep_single_free(single);
  ASSERT_OK(reset());
}

TEST_F(CApi, RecvGivesTheEnvsThatAreReady) {
  open();
  ASSERT_OK(ringstep_vector_send_reset(vector, nullptr, nullptr, 0));
  ASSERT_OK(ringstep_vector_recv(vector, 2, 2, RINGSTEP_FOREVER, &batch));
  const uint32_t envs[] = {0, 1};
  const Numbers orders{kBlock, kStep};
  const ringstep_actions actions = actions_of(orders);
  ASSERT_OK(ringstep_vector_send(vector, &actions, 1, envs, 2));
  ASSERT_OK(ringstep_vector_recv(vector, 1, 2, RINGSTEP_FOREVER, &batch));
  EXPECT_EQ(observed(batch), (Numbers{1, -1, 1}));
  EXPECT_EQ(batch.env_ids[0], 1U);
  ASSERT_OK(ringstep_vector_recv(vector, 1, 2, 0.01, &batch));
  EXPECT_EQ(batch.count, 0U);
  ASSERT_OK(ringstep_vector_send_reset(vector, nullptr, &envs[1], 1));
  gate.open();
  ASSERT_OK(ringstep_vector_recv(vector, 2, 2, RINGSTEP_FOREVER, &batch));
  EXPECT_EQ(batch.count, 2U);
}

TEST_F(CApi, AStepThatTimesOutCanBeWaitedForAgain) {
  open();
  ASSERT_OK(reset());
  const Numbers orders{kStep, kBlock};
  const ringstep_actions actions = actions_of(orders);
  ASSERT_OK(ringstep_vector_step_async(vector, &actions, 1));
  EXPECT_TRUE(
      fails(ringstep_vector_step_wait(vector, 0.01, &batch), RINGSTEP_ERROR_TIMEOUT, "pending"));
  gate.open();
  ASSERT_OK(ringstep_vector_step_wait(vector, RINGSTEP_FOREVER, &batch));
  EXPECT_EQ(observed(batch), (Numbers{0, 10, 1, 1, 11, 1}));
}

TEST_F(CApi, AFailedStepGivesTheOtherEnvsRowsOnce) {
  open();
  ASSERT_OK(reset());
  ASSERT_EQ(step({kFail, kEnd}), RINGSTEP_ERROR_ENV);
  ASSERT_OK(ringstep_error_batch(&batch));
  EXPECT_EQ(observed(batch), (Numbers{1, 11, 1}));
  EXPECT_EQ(batch.env_ids[0], 1U);
  EXPECT_EQ(batch.terminated[0], 1);
  EXPECT_EQ(ringstep_error_batch(&batch), RINGSTEP_ERROR_NOT_PENDING);

  ASSERT_OK(reset());
  ASSERT_EQ(step({kFail, kStep}), RINGSTEP_ERROR_ENV);
  ASSERT_EQ(step(), RINGSTEP_ERROR_NEEDS_RESET);
  EXPECT_EQ(ringstep_error_batch(&batch), RINGSTEP_ERROR_NOT_PENDING);
}

TEST_F(CApi, AFailedEnvAndADeadWorkerAreNamed) {
  open();
  ASSERT_OK(reset());
  EXPECT_TRUE(fails(step({kStep, kFail}), RINGSTEP_ERROR_ENV, "env 1:", "told to fail"));
  EXPECT_EQ(ringstep_error_env(), 1);
  ASSERT_OK(reset());
  EXPECT_TRUE(fails(step({kDie, kStep}), RINGSTEP_ERROR_WORKER_DIED, on_system::kKilled));
  EXPECT_EQ(ringstep_error_env(), 0);
  ASSERT_OK(ringstep_pool_close(pool, RINGSTEP_FOREVER));
}

TEST_F(CApi, AnOverdueWorkerIsReplacedWithAWarning) {
  static std::string warnings;
  options.worker_timeout = 1.5;
  options.max_restarts = 1;
  options.context = &warnings;
  options.on_warning = [](void* text, const char* more) {
    *static_cast<std::string*>(text) += more;
  };
  open();
  ASSERT_OK(reset());
  ASSERT_OK(step({kStep, kBlock}));
  EXPECT_TRUE(batch.truncated[0] == 0 && batch.truncated[1] == 1);
  EXPECT_TRUE(mentions(warnings, {"restart", "1 of 1", "env 1"}));
  ringstep_stats stats{.size = sizeof stats};
  ASSERT_OK(ringstep_pool_stats(pool, &stats));
  ASSERT_TRUE(stats.restarts == 1 && stats.worker_count == 2 && stats.elapsed > 1.5);
  EXPECT_TRUE(on_system::exists(stats.worker_pids[1]));
}

TEST_F(CApi, ActorsStepThroughADispatcherAndHaveTheirOwnMessages) {
  open();
  ringstep_dispatcher* dispatcher = nullptr;
  ASSERT_OK(ringstep_dispatcher_new(pool, RINGSTEP_NEXT_STEP, &dispatcher));
  EXPECT_TRUE(fails(reset(), RINGSTEP_ERROR_CONCURRENT, "another call"));
  const auto act = [&](uint32_t env) {
    ringstep_batch mine{.size = sizeof mine};
    Numbers orders{kStep};
    const ringstep_actions actions = actions_of(orders);
    const auto go = [&] {
      return ringstep_dispatcher_step(dispatcher, &actions, 1, &env, 1, &mine);
    };
    ASSERT_OK(ringstep_dispatcher_reset(dispatcher, nullptr, &env, 1, &mine));
    for (int i = 0; i < 50; ++i) ASSERT_OK(go());
    EXPECT_EQ(observed(mine), (Numbers{env, -1, 50}));
    orders[0] = kFail;
    EXPECT_TRUE(fails(go(), RINGSTEP_ERROR_ENV, "env " + std::to_string(env)));
    ringstep_batch_release(&mine);
  };
  {
    const std::jthread first(act, 0);
    const std::jthread second(act, 1);
  }
  EXPECT_EQ(ringstep_error_env(), -1);
  ASSERT_OK(ringstep_dispatcher_close(dispatcher));
  ASSERT_OK(reset());
  ringstep_dispatcher_free(dispatcher);
}

TEST_F(CApi, AProgramThatServesIsOpenedByItsCommand) {
  const char* const command[] = {THERMOSTAT, "5", nullptr};
  ASSERT_OK(ringstep_pool_open_command(command, 2, nullptr, &pool));
  ASSERT_OK(ringstep_vector_new(pool, RINGSTEP_NEXT_STEP, &vector));
  ASSERT_OK(reset());
  ASSERT_OK(step({1, 3}));
  EXPECT_TRUE(batch.rewards[0] == -14 * 14 && batch.rewards[1] == -12 * 12);
}

}  // namespace
