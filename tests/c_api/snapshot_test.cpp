// Snapshots and rollouts through the C API.
#include <filesystem>
#include <fstream>

#include "fixture.hpp"

namespace {

using obedient::kBlock;
using obedient::kEnd;
using obedient::kFail;

class CSnapshots : public CApi {
 protected:
  void TearDown() override {
    ringstep_snapshot_free(snapshot);
    ringstep_rollout_release(&rollout);
    std::filesystem::remove(path);
    CApi::TearDown();
  }

  int roll(const Numbers& orders, const ringstep_rollout_options* chosen = nullptr) {
    const ringstep_actions actions = actions_of(orders);
    return ringstep_vector_rollout(vector, &actions, 1, orders.size() / 2, chosen, &rollout);
  }
  Numbers rolled() const {
    const auto* numbers = static_cast<const int64_t*>(rollout.observations);
    return {numbers, numbers + size_t{3} * rollout.num_envs * (rollout.steps + 1)};
  }

  ringstep_snapshot* snapshot = nullptr;
  ringstep_rollout rollout{.size = sizeof rollout};
  std::string path = gate.path() + ".snapshot";
};

TEST_F(CSnapshots, AFileRestoresAllEnvsOrSome) {
  open();
  ASSERT_OK(reset());
  ASSERT_OK(step({0, kEnd}));
  ASSERT_OK(ringstep_vector_snapshot(vector, nullptr, 0, &snapshot));
  ASSERT_OK(ringstep_snapshot_save(snapshot, path.c_str()));
  ringstep_snapshot_free(snapshot);
  ASSERT_OK(ringstep_snapshot_load(path.c_str(), &snapshot));
  const uint32_t* envs = nullptr;
  size_t count = 0;
  ASSERT_OK(ringstep_snapshot_envs(snapshot, &envs, &count));
  EXPECT_EQ(Numbers(envs, envs + count), (Numbers{0, 1}));

  ASSERT_OK(reset(50));
  ASSERT_OK(ringstep_vector_restore(vector, snapshot, nullptr, 0, &batch));
  EXPECT_EQ(observed(batch), (Numbers{0, 10, 1, 1, 11, 1}));
  ASSERT_OK(step());
  EXPECT_EQ(observed(batch), (Numbers{0, 10, 2, 1, -1, 0}));  // The reset that was due.
  const uint32_t swapped[] = {1, 0};
  ASSERT_OK(ringstep_vector_restore(vector, snapshot, swapped, 2, &batch));
  EXPECT_EQ(observed(batch), (Numbers{0, 11, 1, 1, 10, 1}));
}

TEST_F(CSnapshots, ARestoreThatIsSentGivesOnlyItsOwnRow) {
  open();
  ASSERT_OK(reset());
  ASSERT_OK(step());
  const uint32_t first = 0;
  const uint32_t second = 1;
  ASSERT_OK(ringstep_vector_snapshot(vector, &first, 1, &snapshot));
  ASSERT_OK(step());
  ASSERT_OK(ringstep_vector_send_restore(vector, snapshot, &second, 1));
  EXPECT_EQ(ringstep_vector_send_restore(vector, snapshot, &second, 1), RINGSTEP_ERROR_PENDING);
  ASSERT_OK(ringstep_vector_recv(vector, 1, 2, RINGSTEP_FOREVER, &batch));
  EXPECT_EQ(observed(batch), (Numbers{1, 10, 1}));
  ASSERT_OK(step());
  EXPECT_EQ(observed(batch), (Numbers{0, 10, 3, 1, 10, 2}));
}

TEST_F(CSnapshots, WhatIsNoSnapshotOfTheseEnvsIsRefused) {
  EXPECT_TRUE(
      fails(ringstep_snapshot_load(path.c_str(), &snapshot), RINGSTEP_ERROR_RESOURCE, path));
  std::ofstream(path) << "some text";
  EXPECT_TRUE(fails(ringstep_snapshot_load(path.c_str(), &snapshot),
                    RINGSTEP_ERROR_INVALID_ARGUMENT, path, "not", "ringstep snapshot"));
  EXPECT_EQ(snapshot, nullptr);

  open(RINGSTEP_NEXT_STEP, "ringstep/CartPole-v1");
  EXPECT_TRUE(fails(ringstep_vector_snapshot(vector, nullptr, 0, &snapshot),
                    RINGSTEP_ERROR_NEEDS_RESET, "env 0"));
  ASSERT_OK(reset());
  ASSERT_OK(ringstep_vector_snapshot(vector, nullptr, 0, &snapshot));
  ringstep_vector_free(vector);
  ringstep_pool_free(pool);
  open();
  ASSERT_OK(reset());
  EXPECT_TRUE(fails(ringstep_vector_restore(vector, snapshot, nullptr, 0, &batch),
                    RINGSTEP_ERROR_INVALID_ARGUMENT, "another env",
                    "native ringstep/CartPole-v1()"));
  EXPECT_TRUE(fails(ringstep_vector_restore(vector, nullptr, nullptr, 0, &batch),
                    RINGSTEP_ERROR_INVALID_ARGUMENT, "snapshot", "null pointer"));
  ASSERT_OK(step());
  EXPECT_EQ(observed(batch), (Numbers{0, 10, 1, 1, 11, 1}));
}

TEST_F(CSnapshots, ARolloutHasEachStepAndOutlivesItsPool) {
  open(RINGSTEP_SAME_STEP);
  ASSERT_OK(reset());
  ASSERT_OK(ringstep_vector_snapshot(vector, nullptr, 0, &snapshot));
  ASSERT_OK(roll({0, 0}));
  const ringstep_rollout_options chosen{.size = sizeof chosen, .start = snapshot, .infos = 1};
  ASSERT_OK(roll({0, 0, 0, kEnd}, &chosen));
  ASSERT_OK(ringstep_pool_close(pool, RINGSTEP_FOREVER));
  EXPECT_EQ(rolled(), (Numbers{0, 10, 0, 1, 11, 0, 0, 10, 1, 1, 11, 1, 0, 10, 2, 1, -1, 0}));
  EXPECT_EQ(Numbers(rollout.terminated, rollout.terminated + 4), (Numbers{0, 0, 0, 1}));
  std::vector<uint8_t> valid(4);
  ASSERT_OK(ringstep_rollout_valid(&rollout, valid.data()));
  EXPECT_EQ(valid, (std::vector<uint8_t>{1, 1, 1, 1}));  // In SameStep no step is spent on a reset.
  void* data = nullptr;
  ASSERT_OK(ringstep_rollout_observations(&rollout, 0, &data));
  EXPECT_EQ(data, rollout.observations);
  EXPECT_TRUE(fails(ringstep_rollout_step(&rollout, 2, &batch), RINGSTEP_ERROR_INVALID_ARGUMENT,
                    "no step 2"));

  ASSERT_OK(ringstep_rollout_step(&rollout, 1, &batch));
  ringstep_rollout_release(&rollout);
  EXPECT_TRUE(fails(ringstep_rollout_observations(&rollout, 0, &data),
                    RINGSTEP_ERROR_INVALID_ARGUMENT, "rollout", "empty"));
  EXPECT_EQ(observed(batch), (Numbers{0, 10, 2, 1, -1, 0}));
  ASSERT_OK(ringstep_batch_final_observation(&batch, 1, 0, &data));
  EXPECT_EQ(static_cast<const int64_t*>(data)[2], 2);
  const ringstep_value* info = nullptr;
  ASSERT_OK(ringstep_batch_info(&batch, 0, &info));
  EXPECT_EQ(ringstep_find(info, "steps")->integer, 2);
}

TEST_F(CSnapshots, ARolloutFailsAndTimesOutAsAStepDoes) {
  options.worker_timeout = 0.05;
  open();
  ASSERT_OK(reset());
  EXPECT_TRUE(fails(roll({0, 0, 0, 9}), RINGSTEP_ERROR_INVALID_ARGUMENT, "step 1", "rollout"));
  EXPECT_TRUE(fails(roll({0, 0, kBlock, 0}), RINGSTEP_ERROR_TIMEOUT, "env 0"));
  EXPECT_TRUE(fails(step(), RINGSTEP_ERROR_PENDING, "rollout", "still pending"));
  gate.open();
  int status = RINGSTEP_ERROR_TIMEOUT;
  while (status == RINGSTEP_ERROR_TIMEOUT) {
    status = ringstep_vector_rollout_wait(vector, RINGSTEP_FOREVER, &rollout);
  }
  ASSERT_OK(status);
  EXPECT_EQ(rolled().back(), 2);
  EXPECT_TRUE(fails(roll({0, kFail, 0, 0}), RINGSTEP_ERROR_ENV, "told to fail", "step 0"));
  EXPECT_EQ(ringstep_error_env(), 1);
  EXPECT_EQ(rollout.steps, 2U);  // The struct keeps its last result.
  ASSERT_OK(ringstep_error_rollout(&rollout));
  EXPECT_EQ(rolled(), (Numbers{0, 10, 2, 1, 11, 2, 0, 10, 3, 0, 0, 0, 0, 10, 4, 0, 0, 0}));
  std::vector<uint8_t> valid(4);
  ASSERT_OK(ringstep_rollout_valid(&rollout, valid.data()));
  EXPECT_EQ(valid, (std::vector<uint8_t>{1, 0, 1, 0}));
}

}  // namespace
