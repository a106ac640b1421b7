#include "classic/acrobot.hpp"

#include <numbers>

#include "classic/model.hpp"

namespace ringstep::envs {
namespace {

using enum Acrobot::Slot;

using std::numbers::pi;

constexpr double kLow[] = {-1, -1, -1, -1, -4 * pi, -9 * pi};
constexpr double kHigh[] = {1, 1, 1, 1, 4 * pi, 9 * pi};

constexpr Parameter kParameters[] = {
    {"dt", kDt, {0.2}, Domain::kPositive},
    {"LINK_LENGTH_1", kLength1, {1}, Domain::kPositive},
    {"LINK_LENGTH_2", kLength2, {1}, Domain::kPositive},
    {"LINK_MASS_1", kMass1, {1}, Domain::kPositive},
    {"LINK_MASS_2", kMass2, {1}, Domain::kPositive},
    {"LINK_COM_POS_1", kCentre1, {0.5}},
    {"LINK_COM_POS_2", kCentre2, {0.5}},
    {"LINK_MOI", kInertia, {1}, Domain::kNonNegative},
    {"MAX_VEL_1", kMaxSpin1, {4 * pi}, Domain::kLimit},
    {"MAX_VEL_2", kMaxSpin2, {9 * pi}, Domain::kLimit},
    {"torque_noise_max", kNoise, {0}, Domain::kNonNegative},
    {.name = "book_or_nips",
     .slot = kNips,
     .initial = {0},
     .domain = Domain::kChoice,
     .choices = {"book", "nips"}},
    {.name = "AVAIL_TORQUE", .slot = kTorques, .initial = {-1, 0, 1}, .size = 3},
};

void start(Random& random, const ringstep_value* options, Table::Column state) {
  const auto [low, high] = read_bounds(options, {-0.1, 0.1});
  for (int k = 0; k < 4; ++k) {
    // Gymnasium starts from float32. Volatile keeps the vectorizer from cancelling the rounding.
    const volatile auto rounded = static_cast<float>(random.uniform(low, high));
    state.set(k, rounded);
  }
  state.set(4, 0);
}

}  // namespace

constinit const Model kModel{.id = "ringstep/Acrobot-v1",
                             .low = kLow,
                             .high = kHigh,
                             .action = [] { return plugin::discrete(3); },
                             .max_episode_steps = 500,
                             .step_time = 100e-9,
                             .parameters = kParameters,
                             .slots = kSlots,
                             .states = 4,
                             .rows = Acrobot::kRows,
                             .start = start,
                             .kernels = choose_kernels<Acrobot>,
                             .noise_slot = kNoise};

}  // namespace ringstep::envs
