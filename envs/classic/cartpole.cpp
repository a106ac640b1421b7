#include "classic/cartpole.hpp"

#include <numbers>

#include "classic/model.hpp"

namespace ringstep::envs {
namespace {

using enum CartPole::Slot;

constexpr double kTwelveDegrees = 24 * std::numbers::pi / 360;
constexpr double kLow[] = {-4.8, -kInfinity, -2 * kTwelveDegrees, -kInfinity};
constexpr double kHigh[] = {4.8, kInfinity, 2 * kTwelveDegrees, kInfinity};

// As in Gymnasium, total_mass and polemass_length don't follow the parameters that they came from.
constexpr Parameter kParameters[] = {
    {"gravity", kGravity, {9.8}},
    {"masscart", kCartMass, {1}, Domain::kPositive},
    {"masspole", kPoleMass, {0.1}, Domain::kNonNegative},
    {"total_mass", kTotalMass, {0.1 + 1}, Domain::kPositive},
    {"length", kLength, {0.5}, Domain::kPositive},
    {"polemass_length", kMoment, {0.1 * 0.5}, Domain::kNonNegative},
    {"force_mag", kForce, {10}},
    {"tau", kDt, {0.02}, Domain::kPositive},
    {.name = "kinematics_integrator",
     .slot = kSemiImplicit,
     .initial = {0},
     .domain = Domain::kChoice,
     .choices = {"euler", "semi-implicit euler"}},
    {"theta_threshold_radians", kMaxAngle, {kTwelveDegrees}, Domain::kLimit},
    {"x_threshold", kMaxPosition, {2.4}, Domain::kLimit},
    {"_sutton_barto_reward", kSuttonBarto, {0}, Domain::kFlag, "sutton_barto_reward"},
};

void start(Random& random, const ringstep_value* options, Table::Column state) {
  const auto [low, high] = read_bounds(options, {-0.05, 0.05});
  for (int k = 0; k < 4; ++k) state.set(k, random.uniform(low, high));
}

}  // namespace

constinit const Model kModel{.id = "ringstep/CartPole-v1",
                             .low = kLow,
                             .high = kHigh,
                             .action = [] { return plugin::discrete(2); },
                             .max_episode_steps = 500,
                             .step_time = 12e-9,
                             .parameters = kParameters,
                             .slots = kSlots,
                             .states = 4,
                             .rows = CartPole::kRows,
                             .start = start,
                             .kernels = choose_kernels<CartPole>};

}  // namespace ringstep::envs
