// A policy in the workers, in the caller's process and behind relays.
#include <thread>

#include "counters.hpp"
#include "scripted.hpp"
#include "supervise/relay.hpp"
#include "transport/stream_transport.hpp"

namespace ringstep::internal {
namespace {

constexpr uint32_t kCounters = 5;

int32_t action_for(uint32_t step, uint32_t env, int32_t observation) {
  return static_cast<int32_t>(step + 7 * env) + observation % 11;
}

/// Follows action_for(), unless its description says what to do wrong in step 2.
struct FormulaPolicy final : Policy {
  FormulaPolicy(std::string_view description, Range envs) : fault(description), rows(envs) {}

  void act(uint32_t step, const void* const* observations, void* const* actions) override {
    const auto* seen = static_cast<const int32_t*>(observations[0]);
    auto* chosen = static_cast<int32_t*>(actions[0]);
    for (uint32_t i = 0; i < rows.count; ++i) chosen[i] = action_for(step, rows.first + i, seen[i]);
    if (step == 2 && fault == "throw") throw std::runtime_error("no idea");
    if (step == 2 && fault == "leave the space") chosen[0] = 1001;
  }

  std::string fault;
  Range rows;
};

std::unique_ptr<Policy> make_formula(std::string_view description, const Spec&, Range envs) {
  return std::make_unique<FormulaPolicy>(description, envs);
}

void expect_same_as_a_loop_of_steps(CounterPool& rolled) {
  CounterPool stepped(on_this_machine(counters(false)), kCounters, AutoresetMode::kNextStep);
  test::Ints seen{0, 1, 2, 3, 4};
  for (const uint32_t steps : {20, 0, 3}) {
    const auto data = rolled.rollout({.steps = steps, .policy = "formula"});
    ASSERT_FALSE(data->failed());
    const Field& field = data->layout.actions[0];
    for (uint32_t step = 0; step < steps; ++step) {
      test::Ints actions;
      for (uint32_t env = 0; env < kCounters; ++env) {
        actions.push_back(action_for(step, env, seen[env]));
        const std::byte* row =
            data->action_rows(field) + (size_t{step} * kCounters + env) * field.row_bytes;
        ASSERT_EQ(*reinterpret_cast<const int32_t*>(row), actions.back());
      }
      seen = test::observed(stepped.step(actions));
      ASSERT_EQ(test::observed(Rollout(data).step(step)), seen);
    }
  }
}

TEST(Policy, GivesWhatALoopOfStepsGivesForEachKindOfEnv) {
  for (const bool batched : {false, true}) {
    for (const bool uncast : {false, true}) {
      CounterPool pool(on_this_machine(counters(batched, uncast, make_formula)), kCounters,
                       AutoresetMode::kNextStep);
      expect_same_as_a_loop_of_steps(pool);
    }
  }
}

TEST(Policy, ItsActionsComeBackFromOtherNodes) {
  std::array<std::jthread, 2> nodes;
  const auto connect = [&](uint32_t node, const std::shared_ptr<Stream>& stream) {
    nodes[node] = std::jthread([stream] {
      Relay relay(counters(false, false, make_formula));
      while (const std::optional<std::string> message = stream->next_message()) {
        stream->mark_sent();
        stream->deliver(relay.exchange(*message));
      }
    });
  };
  const Cluster cluster{
      {{{0, 2}, {0, 1}}, {{2, 3}, {1, 1}}}, connect, [&](uint32_t node) { nodes[node].join(); }};
  CounterPool pool(on_cluster(cluster), kCounters, AutoresetMode::kNextStep);
  expect_same_as_a_loop_of_steps(pool);
}

TEST(Policy, AFailureEndsTheRolloutAndLeavesTheEnvsInTheirEpisodes) {
  for (const auto& [fault, kind] : {std::pair("throw", FailureKind::kRuntimeError),
                                    std::pair("leave the space", FailureKind::kValueError)}) {
    CounterPool pool(on_this_machine(counters(false, false, make_formula)), 1,
                     AutoresetMode::kNextStep);
    const auto data = pool.rollout({.steps = 4, .policy = fault});
    ASSERT_TRUE(data->left);
    EXPECT_EQ(data->left->kind(), kind);
    EXPECT_EQ(data->left->operation(), "the policy");
    EXPECT_EQ(Rollout(data).valid(), (std::vector<uint8_t>{1, 1, 0, 0}));
    EXPECT_EQ(test::observed(pool.step(test::Ints{10})), test::Ints{11});
  }
}

TEST(Policy, AWorkerThatHasNoneRefusesTheRollout) {
  CounterPool pool(on_this_machine(counters(false)), 1, AutoresetMode::kNextStep);
  const auto data = pool.rollout({.steps = 1, .policy = "formula"});
  ASSERT_TRUE(data->left);
  EXPECT_EQ(data->left->kind(), FailureKind::kTypeError);
  EXPECT_EQ(test::observed(pool.step(test::Ints{10})), test::Ints{10});
}

}  // namespace
}  // namespace ringstep::internal
