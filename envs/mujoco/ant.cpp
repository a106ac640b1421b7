// Four legs on a floor, which must walk.
#include <cmath>

#include "mujoco/locomotion.hpp"

namespace ringstep::envs {
namespace {

using enum Locomotion::Slot;

enum OwnSlot {
  kHealthyReward = Locomotion::kCommonSlots,
  kTerminates,
  kContactWeight,
  kHeights,
  kForces = kHeights + 2
};

constexpr Parameter kParameters[] = {
    {"_forward_reward_weight", kForwardWeight, {1}, Domain::kFinite, "forward_reward_weight"},
    {"_ctrl_cost_weight", kControlWeight, {0.5}, Domain::kFinite, "ctrl_cost_weight"},
    {"_reset_noise_scale", kNoise, {0.1}, Domain::kNonNegative, "reset_noise_scale"},
    {"_healthy_reward", kHealthyReward, {1}, Domain::kFinite, "healthy_reward"},
    {"_terminate_when_unhealthy", kTerminates, {1}, Domain::kFlag, "terminate_when_unhealthy"},
    {"_healthy_z_range", kHeights, {0.2, 1}, Domain::kLimit, "healthy_z_range", 2},
    {"_contact_cost_weight", kContactWeight, {5e-4}, Domain::kFinite, "contact_cost_weight"},
    {"_contact_force_range", kForces, {-1, 1}, Domain::kLimit, "contact_force_range", 2},
};
constexpr const char* kShowsForces = "include_cfrc_ext_in_observation";
constexpr std::string_view kKeywords[] = {kShowsForces, "main_body"};

constexpr Locomotion::Task kTask{.parameters = kParameters,
                                 .keywords = kKeywords,
                                 .frame_skip = 5,
                                 .position_axes = 2,
                                 .has_normal_velocities = true,
                                 .least_qpos = 3,
                                 .least_qvel = 3};

class Ant final : public Locomotion {
 public:
  static constexpr const char* kStateName = "ringstep/Ant-v5";

  static void describe(Host host, const ringstep_value& config) {
    Ant(host, config, 0).declare_tensors();
  }

  Ant(Host host, const ringstep_value& config, uint32_t) : Locomotion(host, config, kTask) {
    needs_contact_forces_ = true;
    start();
  }

 private:
  Point place() const override {
    return {physics_.xpos[3 * physics_.main_body], physics_.xpos[3 * physics_.main_body + 1]};
  }

  void observe_more() override {
    add(physics_.qvel);
    // The first body is the world.
    if (shows_forces_)
      add_clipped(physics_.cfrc_ext.subspan(6), slots_[kForces], slots_[kForces + 1]);
  }

  void report_place() const override {
    report("x_position", physics_.qpos[0]);
    report("y_position", physics_.qpos[1]);
    report("distance_from_origin", std::sqrt(sum_of_squares(physics_.qpos.first(2))));
  }

  bool is_healthy() const {
    const auto finite = [](double number) { return std::isfinite(number); };
    const double height = physics_.qpos[2];
    return std::ranges::all_of(physics_.qpos, finite) &&
           std::ranges::all_of(physics_.qvel, finite) && slots_[kHeights] <= height &&
           height <= slots_[kHeights + 1];
  }

  double contact_cost() const {
    double sum = 0;
    for (const double force : physics_.cfrc_ext) {
      const double clipped = clip(force, slots_[kForces], slots_[kForces + 1]);
      sum += clipped * clipped;
    }
    return slots_[kContactWeight] * sum;
  }

  Outcome judge(Point velocity, std::span<const double> action) const override {
    report("x_velocity", velocity[0]);
    report("y_velocity", velocity[1]);
    const bool healthy = is_healthy();
    const double forward = forward_reward(velocity);
    const double control = control_cost(action);
    const double contact = contact_cost();
    const double survival = healthy ? slots_[kHealthyReward] : 0;
    report("reward_contact", -contact);
    report("reward_survive", survival);
    return {forward + survival - (control + contact), !healthy && slots_[kTerminates] != 0};
  }

  bool shows_forces_ = switched_on(kShowsForces);
};

}  // namespace
}  // namespace ringstep::envs

RINGSTEP_PLUGIN(ringstep::envs::Ant)
