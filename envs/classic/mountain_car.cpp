#include "classic/mountain_car.hpp"

#include "classic/model.hpp"

namespace ringstep::envs {
namespace {

using enum MountainCar::Slot;

constexpr double kLow[] = {-1.2, -0.07};
constexpr double kHigh[] = {0.6, 0.07};

constexpr Parameter kParameters[] = {
    {"min_position", kLeft, {-1.2}, Domain::kLimit},
    {"max_position", kRight, {0.6}, Domain::kLimit},
    {"max_speed", kMaxSpeed, {0.07}, Domain::kLimit},
    {"goal_position", kGoal, {0.5}, Domain::kLimit},
    {"goal_velocity", kGoalSpeed, {0}, Domain::kLimit, "goal_velocity"},
    {"force", kForce, {0.001}},
    {"gravity", kGravity, {0.0025}},
};

void start(Random& random, const ringstep_value* options, Table::Column state) {
  const auto [low, high] = read_bounds(options, {-0.6, -0.4});
  state.set(0, random.uniform(low, high));
  state.set(1, 0);
}

}  // namespace

constinit const Model kModel{.id = "ringstep/MountainCar-v0",
                             .low = kLow,
                             .high = kHigh,
                             .action = [] { return plugin::discrete(3); },
                             .max_episode_steps = 200,
                             .step_time = 5e-9,
                             .parameters = kParameters,
                             .slots = kSlots,
                             .states = 2,
                             .rows = MountainCar::kRows,
                             .start = start,
                             .kernels = choose_kernels<MountainCar>};

}  // namespace ringstep::envs
