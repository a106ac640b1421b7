// What Hopper and Walker2d have in common: a body in a plane, which must not fall.
#pragma once

#include "mujoco/locomotion.hpp"

namespace ringstep::envs {

// qpos begins with x, the height and the torso's angle.
class Upright : public Locomotion {
 public:
  enum OwnSlot {
    kHealthyReward = kCommonSlots,
    kTerminates,
    kHeights,
    kAngles = kHeights + 2,
    kUprightSlots = kAngles + 2
  };

  using Locomotion::Locomotion;

 protected:
  virtual bool is_healthy() const {
    return within(physics_.qpos[1], kHeights) && within(physics_.qpos[2], kAngles);
  }

 private:
  void observe_more() final { add_clipped(physics_.qvel, -10, 10); }

  void report_place() const final {
    report("x_position", physics_.qpos[0]);
    report("z_distance_from_origin", physics_.qpos[1] - physics_.qpos0[1]);
  }

  Outcome judge(Point velocity, std::span<const double> action) const final {
    report("x_velocity", velocity[0]);
    const bool healthy = is_healthy();
    const double forward = forward_reward(velocity);
    const double cost = control_cost(action);
    const double survival = healthy ? slots_[kHealthyReward] : 0;
    report("reward_survive", survival);
    return {forward + survival - cost, !healthy && slots_[kTerminates] != 0};
  }
};

}  // namespace ringstep::envs
