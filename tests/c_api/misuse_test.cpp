#include <cmath>

#include "fixture.hpp"

namespace {

#define REFUSED(call, ...) EXPECT_TRUE(fails(call, RINGSTEP_ERROR_INVALID_ARGUMENT, __VA_ARGS__))
#define IS_NULL(name, call) REFUSED(call, name, "null pointer")

TEST_F(CApi, NullPointersAreRefusedAndChangeNothing) {
  open();
  ASSERT_OK(reset());
  const Numbers orders{0, 0};
  const ringstep_actions actions = actions_of(orders);
  const ringstep_actions no_data{sizeof no_data, nullptr, 2, RINGSTEP_INT64};
  const ringstep_reset_request no_seeds{.size = sizeof no_seeds, .seed_count = 2};
  const ringstep_value number = ringstep_make_int(nullptr, 1);
  const uint32_t envs[] = {0, 1};
  const ringstep_value* value = nullptr;
  void* data = nullptr;
  ringstep_spec spec{.size = sizeof spec};
  ringstep_stats stats{.size = sizeof stats};
  ringstep_single* single = nullptr;
  ringstep_dispatcher* dispatcher = nullptr;

  IS_NULL("name", ringstep_pool_open(nullptr, 1, nullptr, &pool));
  IS_NULL("pool", ringstep_pool_open(OBEDIENT_ENV, 1, nullptr, nullptr));
  IS_NULL("argv", ringstep_pool_open_command(nullptr, 1, nullptr, &pool));
  IS_NULL("id", ringstep_pool_open_gymnasium(nullptr, nullptr, 1, nullptr, &pool));
  IS_NULL("pool", ringstep_pool_close(nullptr, 0));
  IS_NULL("pool", ringstep_pool_spec(nullptr, &spec));
  IS_NULL("spec", ringstep_pool_spec(pool, nullptr));
  IS_NULL("pool", ringstep_pool_get(nullptr, "x", 0, &value));
  IS_NULL("name", ringstep_pool_get(pool, nullptr, 0, &value));
  IS_NULL("value", ringstep_pool_get(pool, "x", 0, nullptr));
  IS_NULL("pool", ringstep_pool_set(nullptr, "x", &number, nullptr, 0));
  IS_NULL("name", ringstep_pool_set(pool, nullptr, &number, envs, 1));
  IS_NULL("value", ringstep_pool_set(pool, "x", nullptr, nullptr, 0));
  IS_NULL("envs", ringstep_pool_set(pool, "x", &number, nullptr, 1));
  IS_NULL("pool", ringstep_pool_stats(nullptr, &stats));
  IS_NULL("stats", ringstep_pool_stats(pool, nullptr));
  IS_NULL("batch", ringstep_batch_observations(nullptr, 0, &data));
  IS_NULL("data", ringstep_batch_observations(&batch, 0, nullptr));
  IS_NULL("batch", ringstep_batch_final_observation(nullptr, 0, 0, &data));
  IS_NULL("data", ringstep_batch_final_observation(&batch, 0, 0, nullptr));
  IS_NULL("batch", ringstep_batch_info(nullptr, 0, &value));
  IS_NULL("info", ringstep_batch_final_info(&batch, 0, nullptr));
  IS_NULL("pool", ringstep_vector_new(nullptr, 0, &vector));
  IS_NULL("vector", ringstep_vector_new(pool, 0, nullptr));
  IS_NULL("vector", ringstep_vector_reset(nullptr, nullptr, nullptr, 0, &batch));
  IS_NULL("mask", ringstep_vector_reset(vector, nullptr, nullptr, 2, &batch));
  IS_NULL("seeds", ringstep_vector_reset(vector, &no_seeds, nullptr, 0, &batch));
  IS_NULL("batch", ringstep_vector_reset(vector, nullptr, nullptr, 0, nullptr));
  IS_NULL("vector", ringstep_vector_step(nullptr, &actions, 1, &batch));
  IS_NULL("actions", ringstep_vector_step(vector, nullptr, 1, &batch));
  IS_NULL("batch", ringstep_vector_step(vector, &actions, 1, nullptr));
  REFUSED(ringstep_vector_step(vector, &no_data, 1, &batch), "data", "null");
  IS_NULL("vector", ringstep_vector_step_async(nullptr, &actions, 1));
  IS_NULL("vector", ringstep_vector_step_wait(nullptr, 0, &batch));
  IS_NULL("vector", ringstep_vector_send(nullptr, &actions, 1, envs, 2));
  IS_NULL("envs", ringstep_vector_send(vector, &actions, 1, nullptr, 2));
  IS_NULL("vector", ringstep_vector_send_reset(nullptr, nullptr, nullptr, 0));
  IS_NULL("vector", ringstep_vector_recv(nullptr, 1, 1, 0, &batch));
  IS_NULL("vector", ringstep_vector_set_autoreset(nullptr, nullptr, envs, 2, 0));
  IS_NULL("envs", ringstep_vector_set_autoreset(vector, nullptr, nullptr, 0, 0));
  IS_NULL("pool", ringstep_single_new(nullptr, 0, &single));
  IS_NULL("single", ringstep_single_new(pool, 0, nullptr));
  IS_NULL("single", ringstep_single_reset(nullptr, nullptr, nullptr, &batch));
  IS_NULL("single", ringstep_single_step(nullptr, &actions, 1, &batch));
  IS_NULL("pool", ringstep_dispatcher_new(nullptr, 0, &dispatcher));
  IS_NULL("dispatcher", ringstep_dispatcher_new(pool, 0, nullptr));
  IS_NULL("dispatcher", ringstep_dispatcher_reset(nullptr, nullptr, envs, 2, &batch));
  IS_NULL("dispatcher", ringstep_dispatcher_step(nullptr, &actions, 1, envs, 2, &batch));
  IS_NULL("dispatcher", ringstep_dispatcher_close(nullptr));
  ringstep_pool_free(nullptr);
  ringstep_vector_free(nullptr);
  ringstep_single_free(nullptr);
  ringstep_dispatcher_free(nullptr);
  ringstep_batch_release(nullptr);

  ASSERT_OK(step());
  EXPECT_EQ(observed(batch), (Numbers{0, 10, 1, 1, 11, 1}));
}

TEST_F(CApi, WrongSizesAndValuesAreRefusedAndChangeNothing) {
  open();
  ASSERT_OK(reset());
  const Numbers orders{0, 0};
  ringstep_actions actions = actions_of(orders);
  const ringstep_options unsized_options{};
  const ringstep_reset_request unsized_request{};
  const ringstep_actions unsized_actions{.size = 1000};
  const ringstep_value unsized_value{};
  ringstep_batch unsized_batch{};
  ringstep_spec spec{};
  ringstep_stats stats{.size = 8};
  REFUSED(ringstep_pool_open(OBEDIENT_ENV, 1, &unsized_options, &pool), "options", "size");
  REFUSED(ringstep_pool_spec(pool, &spec), "spec", "size", "0");
  REFUSED(ringstep_pool_stats(pool, &stats), "stats", "size", "8");
  REFUSED(ringstep_pool_set(pool, "x", &unsized_value, nullptr, 0), "size", "ringstep_make_value");
  REFUSED(ringstep_vector_send_reset(vector, &unsized_request, nullptr, 0), "request", "size");
  REFUSED(ringstep_vector_step(vector, &unsized_actions, 1, &batch), "size", "1000");
  REFUSED(ringstep_vector_step(vector, &actions, 1, &unsized_batch), "batch", "size");

  const uint8_t mask[] = {1, 1, 1};
  const uint64_t seed = 0;
  const ringstep_reset_request one_seed{sizeof one_seed, nullptr, &seed, 1};
  const ringstep_reset_request both{sizeof both, &seed, &seed, 1};
  const ringstep_value* value = nullptr;
  void* data = nullptr;
  ringstep_single* single = nullptr;
  REFUSED(step({0, 0, 0}), "2 envs", "2 elements", "3");
  REFUSED(step({0, 5}), "env 1:", "action[\"order\"]", "5");
  REFUSED(ringstep_vector_step(vector, &actions, 0, &batch), "1 tensors", "0");
  actions.dtype = 256 + RINGSTEP_INT64;
  REFUSED(ringstep_vector_step(vector, &actions, 1, &batch), "unknown dtype");
  REFUSED(ringstep_vector_reset(vector, nullptr, mask, 3, &batch), "3", "2 envs");
  REFUSED(ringstep_vector_reset(vector, nullptr, mask, 0, &batch), "flag", "each env");
  REFUSED(ringstep_vector_reset(vector, &one_seed, nullptr, 0, &batch), "1", "seeds", "2 envs");
  REFUSED(ringstep_vector_reset(vector, &both, nullptr, 0, &batch), "both", "seed", "seeds");
  REFUSED(ringstep_batch_info(&batch, 2, &value), "no row 2");
  REFUSED(ringstep_batch_observations(&batch, 1, &data), "no observation tensor 1");
  REFUSED(ringstep_single_new(pool, 2, &single), "no env 2");
  REFUSED(ringstep_vector_new(pool, 256, &vector), "autoreset", "RINGSTEP_NEXT_STEP");
  REFUSED(ringstep_pool_close(pool, -2), "timeout", "-2");
  REFUSED(ringstep_pool_close(pool, NAN), "timeout");
  REFUSED(ringstep_pool_open(OBEDIENT_ENV, 0, nullptr, &pool), "envs", "from 1");
  REFUSED(ringstep_pool_open("ringstep/Nothing-v0", 1, nullptr, &pool), "ringstep/CartPole-v1");
  options.num_workers = -2;
  REFUSED(ringstep_pool_open(OBEDIENT_ENV, 1, &options, &pool), "num_workers");

  ASSERT_OK(step());
  EXPECT_EQ(observed(batch), (Numbers{0, 10, 1, 1, 11, 1}));
}

TEST_F(CApi, CallsOutOfOrderSayWhatIsMissing) {
  open();
  const Numbers orders{0, 0};
  const ringstep_actions actions = actions_of(orders);
  const ringstep_value* info = nullptr;
  EXPECT_TRUE(fails(step(), RINGSTEP_ERROR_NEEDS_RESET, "env 0", "needs a reset"));
  REFUSED(ringstep_batch_info(&batch, 0, &info), "never filled");
  ASSERT_OK(reset());
  EXPECT_TRUE(fails(ringstep_vector_step_wait(vector, 0, &batch), RINGSTEP_ERROR_NOT_PENDING,
                    "no step", "reset", "wait"));
  EXPECT_TRUE(fails(ringstep_vector_recv(vector, 1, 1, RINGSTEP_FOREVER, &batch),
                    RINGSTEP_ERROR_NOT_PENDING, "wait", "never"));
  ASSERT_OK(ringstep_vector_step_async(vector, &actions, 1));
  EXPECT_TRUE(fails(step(), RINGSTEP_ERROR_PENDING, "still pending"));
  ringstep_batch_release(&batch);
  ringstep_batch_release(&batch);
  REFUSED(ringstep_batch_info(&batch, 0, &info), "released");
  ASSERT_OK(ringstep_pool_close(pool, RINGSTEP_FOREVER));
  ASSERT_OK(ringstep_pool_close(pool, RINGSTEP_FOREVER));
  EXPECT_TRUE(fails(reset(), RINGSTEP_ERROR_CLOSED, "closed"));
  REFUSED(ringstep_serve(nullptr), "worker", "command", "pool");
}

}  // namespace
