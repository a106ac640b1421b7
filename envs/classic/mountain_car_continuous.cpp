#include "classic/mountain_car_continuous.hpp"

#include "classic/model.hpp"

namespace ringstep::envs {
namespace {

using enum MountainCarContinuous::Slot;

constexpr double kLow[] = {-1.2, -0.07};
constexpr double kHigh[] = {0.6, 0.07};

constexpr Parameter kParameters[] = {
    {"min_position", kLeft, {-1.2}, Domain::kLimit},
    {"max_position", kRight, {0.6}, Domain::kLimit},
    {"max_speed", kMaxSpeed, {0.07}, Domain::kLimit},
    {"goal_position", kGoal, {0.45}, Domain::kLimit},
    {"goal_velocity", kGoalSpeed, {0}, Domain::kLimit, "goal_velocity"},
    {"min_action", kMinAction, {-1}, Domain::kLimit},
    {"max_action", kMaxAction, {1}, Domain::kLimit},
    {"power", kPower, {0.0015}},
};

void start(Random& random, const ringstep_value* options, Table::Column state) {
  const auto [low, high] = read_bounds(options, {-0.6, -0.4});
  state.set(0, random.uniform(low, high));
  state.set(1, 0);
  state.set(2, 0);
}

}  // namespace

constinit const Model kModel{.id = "ringstep/MountainCarContinuous-v0",
                             .low = kLow,
                             .high = kHigh,
                             .action = [] { return plugin::box({1}, -1, 1); },
                             .max_episode_steps = 999,
                             .step_time = 5e-9,
                             .parameters = kParameters,
                             .slots = kSlots,
                             .states = 2,
                             .rows = MountainCarContinuous::kRows,
                             .start = start,
                             .kernels = choose_kernels<MountainCarContinuous>};

}  // namespace ringstep::envs
