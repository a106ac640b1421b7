// Two legs in a plane, which must walk.
#include "mujoco/upright.hpp"

namespace ringstep::envs {
namespace {

using enum Locomotion::Slot;
using enum Upright::OwnSlot;

constexpr Parameter kParameters[] = {
    {"_forward_reward_weight", kForwardWeight, {1}, Domain::kFinite, "forward_reward_weight"},
    {"_ctrl_cost_weight", kControlWeight, {0.001}, Domain::kFinite, "ctrl_cost_weight"},
    {"_reset_noise_scale", kNoise, {0.005}, Domain::kNonNegative, "reset_noise_scale"},
    {"_healthy_reward", kHealthyReward, {1}, Domain::kFinite, "healthy_reward"},
    {"_terminate_when_unhealthy", kTerminates, {1}, Domain::kFlag, "terminate_when_unhealthy"},
    {"_healthy_z_range", kHeights, {0.8, 2}, Domain::kLimit, "healthy_z_range", 2},
    {"_healthy_angle_range", kAngles, {-1, 1}, Domain::kLimit, "healthy_angle_range", 2},
};

constexpr Locomotion::Task kTask{.parameters = kParameters,
                                 .frame_skip = 4,
                                 .position_axes = 1,
                                 .has_normal_velocities = false,
                                 .least_qpos = 3,
                                 .least_qvel = 3};

class Walker2d final : public Upright {
 public:
  static constexpr const char* kStateName = "ringstep/Walker2d-v5";

  static void describe(Host host, const ringstep_value& config) {
    Walker2d(host, config, 0).declare_tensors();
  }

  Walker2d(Host host, const ringstep_value& config, uint32_t) : Upright(host, config, kTask) {
    start();
  }
};

}  // namespace
}  // namespace ringstep::envs

RINGSTEP_PLUGIN(ringstep::envs::Walker2d)
