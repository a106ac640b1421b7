// A cat in a plane, which must run. No episode terminates.
#include "mujoco/locomotion.hpp"

namespace ringstep::envs {
namespace {

using enum Locomotion::Slot;

constexpr Parameter kParameters[] = {
    {"_forward_reward_weight", kForwardWeight, {1}, Domain::kFinite, "forward_reward_weight"},
    {"_ctrl_cost_weight", kControlWeight, {0.1}, Domain::kFinite, "ctrl_cost_weight"},
    {"_reset_noise_scale", kNoise, {0.1}, Domain::kNonNegative, "reset_noise_scale"},
};

constexpr Locomotion::Task kTask{.parameters = kParameters,
                                 .frame_skip = 5,
                                 .position_axes = 1,
                                 .has_normal_velocities = true,
                                 .least_qpos = 1,
                                 .least_qvel = 1};

class HalfCheetah final : public Locomotion {
 public:
  static constexpr const char* kStateName = "ringstep/HalfCheetah-v5";

  static void describe(Host host, const ringstep_value& config) {
    HalfCheetah(host, config, 0).declare_tensors();
  }

  HalfCheetah(Host host, const ringstep_value& config, uint32_t) : Locomotion(host, config, kTask) {
    start();
  }

 private:
  void observe_more() override { add(physics_.qvel); }
  void report_place() const override { report("x_position", physics_.qpos[0]); }

  Outcome judge(Point velocity, std::span<const double> action) const override {
    report("x_velocity", velocity[0]);
    const double forward = forward_reward(velocity);
    return {forward - control_cost(action), false};
  }
};

}  // namespace
}  // namespace ringstep::envs

RINGSTEP_PLUGIN(ringstep::envs::HalfCheetah)
