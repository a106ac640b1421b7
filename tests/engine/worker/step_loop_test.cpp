#include "counters.hpp"
#include "scripted.hpp"

namespace ringstep::internal {
namespace {

using test::Ints;
using test::ints;

TEST(StepLoop, ARolloutStepsEnvsAsStepsDoAlsoPastTheirEndings) {
  const Ints given{60, 1, 60, 1, 60, 1, 60, 1};
  const Actions actions(given);
  for (const bool batched : {false, true}) {
    for (const bool past_endings : {false, true}) {
      for (const auto mode :
           {AutoresetMode::kNextStep, AutoresetMode::kSameStep, AutoresetMode::kDisabled}) {
        CounterPool rolled(on_this_machine(counters(batched)), 2, mode);
        CounterPool stepped(on_this_machine(counters(batched)), 2, mode);
        if (past_endings) {
          rolled.view.step_past_endings();
          stepped.view.step_past_endings();
        }
        const Rollout rollout(
            rolled.rollout({.steps = 4, .tensors = {&actions, 1}, .infos = true}));
        for (uint32_t step = 0; step < 4; ++step) {
          const Batch expected = stepped.step(Ints{60, 1});
          const Batch got = rollout.step(step);
          EXPECT_EQ(test::observed(got), test::observed(expected));
          EXPECT_EQ(ints(got.rewards()), ints(expected.rewards()));
          EXPECT_EQ(ints(got.terminated()), ints(expected.terminated()));
          EXPECT_EQ(got.info(1), expected.info(1));
          EXPECT_EQ(got.info(1).find("alone") == nullptr, batched);
        }
        const bool goes_on = past_endings && mode == AutoresetMode::kDisabled;
        EXPECT_EQ(test::observed(rollout.step(3))[0] == 240, goes_on);
      }
    }
  }
}

TEST(StepLoop, ARolloutGoesOnWithoutTheEnvsThatHaveFailedEvenIfNoneIsLeft) {
  CounterPool pool(on_this_machine(counters(false)), 2, AutoresetMode::kDisabled);
  pool.view.step_past_endings();
  const Ints given{-1, 1, 5, 1, 5, -1, 5, 1};
  const Actions actions(given);
  const auto data = pool.rollout({.steps = 4, .tensors = {&actions, 1}});
  EXPECT_EQ(data->failures.size(), 2U);
  EXPECT_EQ(ints(Rollout(data).observations<int32_t>()), (Ints{0, 1, 0, 2, 0, 3, 0, 0, 0, 0}));
}

}  // namespace
}  // namespace ringstep::internal
