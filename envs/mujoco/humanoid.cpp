// A figure with two legs and two arms, which must walk.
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
  kContactCosts = kHeights + 2
};

constexpr Parameter kParameters[] = {
    {"_forward_reward_weight", kForwardWeight, {1.25}, Domain::kFinite, "forward_reward_weight"},
    {"_ctrl_cost_weight", kControlWeight, {0.1}, Domain::kFinite, "ctrl_cost_weight"},
    {"_reset_noise_scale", kNoise, {0.01}, Domain::kNonNegative, "reset_noise_scale"},
    {"_healthy_reward", kHealthyReward, {5}, Domain::kFinite, "healthy_reward"},
    {"_terminate_when_unhealthy", kTerminates, {1}, Domain::kFlag, "terminate_when_unhealthy"},
    {"_healthy_z_range", kHeights, {1, 2}, Domain::kLimit, "healthy_z_range", 2},
    {"_contact_cost_weight", kContactWeight, {5e-7}, Domain::kFinite, "contact_cost_weight"},
    {"_contact_cost_range",
     kContactCosts,
     {-kInfinity, 10},
     Domain::kLimit,
     "contact_cost_range",
     2},
};
constexpr const char* kShowsInertia = "include_cinert_in_observation";
constexpr const char* kShowsVelocities = "include_cvel_in_observation";
constexpr const char* kShowsActuators = "include_qfrc_actuator_in_observation";
constexpr const char* kShowsForces = "include_cfrc_ext_in_observation";
constexpr std::string_view kKeywords[] = {kShowsInertia, kShowsVelocities, kShowsActuators,
                                          kShowsForces};

constexpr Locomotion::Task kTask{.parameters = kParameters,
                                 .keywords = kKeywords,
                                 .frame_skip = 5,
                                 .position_axes = 2,
                                 .has_normal_velocities = false,
                                 .least_qpos = 3,
                                 .least_qvel = 6};

class Humanoid final : public Locomotion {
 public:
  static constexpr const char* kStateName = "ringstep/Humanoid-v5";

  static void describe(Host host, const ringstep_value& config) {
    Humanoid(host, config, 0).declare_tensors();
  }

  Humanoid(Host host, const ringstep_value& config, uint32_t) : Locomotion(host, config, kTask) {
    needs_contact_forces_ = true;
    start();
  }

 private:
  // The centre of mass.
  Point place() const override {
    Point moment{};
    double total = 0;
    for (size_t body = 0; body < physics_.body_mass.size(); ++body) {
      const double mass = physics_.body_mass[body];
      moment[0] += mass * physics_.xipos[3 * body];
      moment[1] += mass * physics_.xipos[3 * body + 1];
      total += mass;
    }
    return {moment[0] / total, moment[1] / total};
  }

  // Each array leaves out the world's body, or else the free joint.
  void observe_more() override {
    add(physics_.qvel);
    if (shows_inertia_) add(physics_.cinert.subspan(10));
    if (shows_velocities_) add(physics_.cvel.subspan(6));
    if (shows_actuators_) add(physics_.qfrc_actuator.subspan(6));
    if (shows_forces_) add(physics_.cfrc_ext.subspan(6));
  }

  void report_place() const override {
    report("x_position", physics_.qpos[0]);
    report("y_position", physics_.qpos[1]);
    report("tendon_length", physics_.ten_length);
    report("tendon_velocity", physics_.ten_velocity);
    report("distance_from_origin", std::sqrt(sum_of_squares(physics_.qpos.first(2))));
  }

  Outcome judge(Point velocity, std::span<const double> /*action*/) const override {
    report("x_velocity", velocity[0]);
    report("y_velocity", velocity[1]);
    const bool healthy = within(physics_.qpos[2], kHeights);
    const double survival = healthy ? slots_[kHealthyReward] : 0;
    report("reward_survive", survival);
    const double forward = forward_reward(velocity);
    const double control = control_cost(physics_.ctrl);
    const double contact = clip(slots_[kContactWeight] * sum_of_squares(physics_.cfrc_ext),
                                slots_[kContactCosts], slots_[kContactCosts + 1]);
    report("reward_contact", -contact);
    return {forward + survival - (control + contact), !healthy && slots_[kTerminates] != 0};
  }

  bool shows_inertia_ = switched_on(kShowsInertia);
  bool shows_velocities_ = switched_on(kShowsVelocities);
  bool shows_actuators_ = switched_on(kShowsActuators);
  bool shows_forces_ = switched_on(kShowsForces);
};

}  // namespace
}  // namespace ringstep::envs

RINGSTEP_PLUGIN(ringstep::envs::Humanoid)
