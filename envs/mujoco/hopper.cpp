// One leg in a plane, which must hop.
#include "mujoco/upright.hpp"

namespace ringstep::envs {
namespace {

using enum Locomotion::Slot;
using enum Upright::OwnSlot;

constexpr int kStates = kUprightSlots;

constexpr Parameter kParameters[] = {
    {"_forward_reward_weight", kForwardWeight, {1}, Domain::kFinite, "forward_reward_weight"},
    {"_ctrl_cost_weight", kControlWeight, {0.001}, Domain::kFinite, "ctrl_cost_weight"},
    {"_reset_noise_scale", kNoise, {0.005}, Domain::kNonNegative, "reset_noise_scale"},
    {"_healthy_reward", kHealthyReward, {1}, Domain::kFinite, "healthy_reward"},
    {"_terminate_when_unhealthy", kTerminates, {1}, Domain::kFlag, "terminate_when_unhealthy"},
    {"_healthy_z_range", kHeights, {0.7, kInfinity}, Domain::kLimit, "healthy_z_range", 2},
    {"_healthy_angle_range", kAngles, {-0.2, 0.2}, Domain::kLimit, "healthy_angle_range", 2},
    {"_healthy_state_range", kStates, {-100, 100}, Domain::kLimit, "healthy_state_range", 2},
};

constexpr Locomotion::Task kTask{.parameters = kParameters,
                                 .frame_skip = 4,
                                 .position_axes = 1,
                                 .has_normal_velocities = false,
                                 .least_qpos = 3,
                                 .least_qvel = 3};

class Hopper final : public Upright {
 public:
  static constexpr const char* kStateName = "ringstep/Hopper-v5";

  static void describe(Host host, const ringstep_value& config) {
    Hopper(host, config, 0).declare_tensors();
  }

  Hopper(Host host, const ringstep_value& config, uint32_t) : Upright(host, config, kTask) {
    start();
  }

 private:
  bool is_healthy() const override {
    const auto sane = [&](double number) { return within(number, kStates); };
    return Upright::is_healthy() && std::ranges::all_of(physics_.qpos.subspan(2), sane) &&
           std::ranges::all_of(physics_.qvel, sane);
  }
};

}  // namespace
}  // namespace ringstep::envs

RINGSTEP_PLUGIN(ringstep::envs::Hopper)
