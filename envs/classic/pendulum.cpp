#include "classic/pendulum.hpp"

#include <numbers>

#include "classic/model.hpp"

namespace ringstep::envs {
namespace {

using enum Pendulum::Slot;

constexpr double kLow[] = {-1, -1, -8};
constexpr double kHigh[] = {1, 1, 8};

constexpr Parameter kParameters[] = {
    {"max_speed", kMaxSpeed, {8}, Domain::kLimit}, {"max_torque", kMaxTorque, {2}, Domain::kLimit},
    {"dt", kDt, {0.05}, Domain::kPositive},        {"g", kGravity, {10}, Domain::kFinite, "g"},
    {"m", kMass, {1}, Domain::kPositive},          {"l", kLength, {1}, Domain::kPositive},
};

void start(Random& random, const ringstep_value* options, Table::Column state) {
  const double angle = read_option(options, "x_init", std::numbers::pi, Domain::kNonNegative);
  const double spin = read_option(options, "y_init", 1, Domain::kNonNegative);
  state.set(0, random.uniform(-angle, angle));
  state.set(1, random.uniform(-spin, spin));
}

}  // namespace

constinit const Model kModel{.id = "ringstep/Pendulum-v1",
                             .low = kLow,
                             .high = kHigh,
                             .action = [] { return plugin::box({1}, -2, 2); },
                             .max_episode_steps = 200,
                             .step_time = 10e-9,
                             .parameters = kParameters,
                             .slots = kSlots,
                             .states = 2,
                             .rows = Pendulum::kRows,
                             .start = start,
                             .kernels = choose_kernels<Pendulum>};

}  // namespace ringstep::envs
