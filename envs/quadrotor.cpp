// A rigid quadrotor that must hover at the origin. The world's z is up; the body's x is forward and
// its z is along the thrust. Each step is one of fourth-order Runge-Kutta.
#include <Eigen/Geometry>
#include <cmath>
#include <numbers>

#include "common/state.hpp"
#include "common/step_time.hpp"
#include "common/values.hpp"

namespace ringstep::envs {
namespace {

using Eigen::Quaterniond;
using Eigen::Vector3d;
using Eigen::Vector4d;

// Position and velocity in the world, attitude as (w, x, y, z), angular velocity in the body.
constexpr int kPosition = 0, kVelocity = 3, kAttitude = 6, kSpin = 10, kStates = 13;
using State = Eigen::Matrix<double, kStates, 1>;

enum Slot {
  kMass,
  kGravity,
  kArm,
  kMaxThrust,
  kTorqueRatio,
  kDrag,
  kMaxDistance,
  kDt,
  kInertia,
  kSlots = kInertia + 3
};

constexpr Parameter kParameters[] = {
    {"mass", kMass, {0.5}, Domain::kPositive, "mass"},
    {"gravity", kGravity, {9.81}, Domain::kFinite, "gravity"},
    {"arm_length", kArm, {0.17}, Domain::kPositive, "arm_length"},
    {"max_thrust", kMaxThrust, {2.5}, Domain::kNonNegative, "max_thrust"},
    {"torque_ratio", kTorqueRatio, {0.016}, Domain::kFinite, "torque_ratio"},
    {"drag", kDrag, {0.1}, Domain::kNonNegative, "drag"},
    {"max_distance", kMaxDistance, {5}, Domain::kLimit, "max_distance"},
    {"dt", kDt, {0.001}, Domain::kPositive, "dt"},
    {"inertia", kInertia, {0.0025, 0.0025, 0.0045}, Domain::kPositive, "inertia", 3},
};

Quaterniond attitude(const State& state) {
  return {state[kAttitude], state[kAttitude + 1], state[kAttitude + 2], state[kAttitude + 3]};
}

class Quadrotor {
 public:
  static void describe(Host host, const ringstep_value& config) {
    check_config(config, {"max_episode_steps"}, kParameters);
    host.observation(plugin::box({kStates}, -kInfinity, kInfinity));
    host.action(plugin::box({4}, 0, 1));
  }

  Quadrotor(Host host, const ringstep_value& config, uint32_t)
      : host_(host), untruncated_steps_(read_untruncated_steps(config, 10'000)) {
    configure_parameters(kParameters, config, slots_);
  }

  void reset(std::optional<uint64_t> seed, const ringstep_value* options) {
    const double spread = read_option(options, "spread", 0.1, Domain::kNonNegative);
    if (seed) random_ = Random::from_seed(*seed);
    for (double& number : state_) number = random_.uniform(-spread, spread);
    state_[kAttitude] = 1;
    state_.segment<4>(kAttitude).normalize();
    steps_ = 0;
  }

  void step(ringstep_transition& transition) {
    const Eigen::Map<const Eigen::Vector4f> action(
        static_cast<const float*>(transition.actions[0]));
    if (action.hasNaN()) throw std::invalid_argument("the action holds a NaN");
    // Rotors: front left, rear left, rear right, front right. Neighbours turn opposite ways.
    const Vector4d rotors = slots_[kMaxThrust] * action.cast<double>().cwiseMax(0).cwiseMin(1);
    const double lever = slots_[kArm] / std::numbers::sqrt2;
    const Vector3d torque(lever * rotors.dot(Vector4d(1, 1, -1, -1)),
                          lever * rotors.dot(Vector4d(-1, 1, 1, -1)),
                          slots_[kTorqueRatio] * rotors.dot(Vector4d(1, -1, 1, -1)));
    const double thrust = rotors.sum();

    const double dt = slots_[kDt];
    const State k1 = derivative(state_, thrust, torque);
    const State k2 = derivative(state_ + dt / 2 * k1, thrust, torque);
    const State k3 = derivative(state_ + dt / 2 * k2, thrust, torque);
    const State k4 = derivative(state_ + dt * k3, thrust, torque);
    state_ += dt / 6 * (k1 + 2 * (k2 + k3) + k4);
    state_.segment<4>(kAttitude).normalize();

    const double distance = state_.segment<3>(kPosition).norm();
    *transition.reward =
        1 / (1 + distance * distance + 0.01 * state_.segment<3>(kSpin).squaredNorm());
    transition.terminated = !(distance <= slots_[kMaxDistance]);  // a NaN ends it too
    transition.truncated = ++steps_ > untruncated_steps_;
  }

  void observe(void* const* observations) const noexcept {
    Eigen::Matrix<float, kStates, 1>::Map(static_cast<float*>(observations[0])) =
        state_.cast<float>();
  }

  bool get(std::string_view name) const {
    if (name == "state") {
      reply_numbers(host_, {state_.data(), kStates});
      return true;
    }
    const Parameter* parameter = find_parameter(kParameters, name);
    if (parameter) reply_parameter(host_, *parameter, slots_);
    return parameter != nullptr;
  }

  bool set(std::string_view name, const ringstep_value& value) {
    if (name == "state") {
      State state;
      read_numbers(name, value, Domain::kFinite, {state.data(), kStates});
      if (!std::isnormal(attitude(state).squaredNorm())) {
        throw std::invalid_argument("state[6:10] must be a quaternion that can be normalized");
      }
      state.segment<4>(kAttitude).normalize();
      state_ = state;
      return true;
    }
    const Parameter* parameter = find_parameter(kParameters, name);
    if (parameter) read_parameter(*parameter, value, slots_);
    return parameter != nullptr;
  }

  static constexpr const char* kStateName = "ringstep/Quadrotor-v0";

  void save() const {
    const StateHead head{random_.words(), steps_, kNumbers};
    host_.state(&head, sizeof head);
    host_.state(state_.data(), kStates * sizeof(double));
    host_.state(slots_.data(), sizeof slots_);
  }

  void load(std::string_view state) {
    std::array<double, kNumbers> numbers{};
    const StateHead head = read_state(state, numbers, kNumbers);
    random_.set_words(head.random);
    steps_ = head.steps;
    state_ = State(numbers.data());
    std::copy_n(&numbers[kStates], kSlots, slots_.begin());
  }

 private:
  static constexpr uint32_t kNumbers = kStates + kSlots;

  State derivative(const State& state, double thrust, const Vector3d& torque) const {
    const Vector3d inertia(&slots_[kInertia]);
    const Vector3d velocity = state.segment<3>(kVelocity);
    const Vector3d spin = state.segment<3>(kSpin);
    const Quaterniond pose = attitude(state);
    const Quaterniond turn = pose * Quaterniond(0, spin.x(), spin.y(), spin.z());
    // Runge-Kutta's inner stages leave the unit sphere, where a quaternion is no longer a rotation.
    const Vector3d force = pose.normalized() * Vector3d(0, 0, thrust) - slots_[kDrag] * velocity;

    State rate;
    rate.segment<3>(kPosition) = velocity;
    rate.segment<3>(kVelocity) = force / slots_[kMass] - Vector3d(0, 0, slots_[kGravity]);
    rate.segment<4>(kAttitude) = Vector4d(turn.w(), turn.x(), turn.y(), turn.z()) / 2;
    rate.segment<3>(kSpin) =
        (torque - spin.cross(inertia.cwiseProduct(spin))).cwiseQuotient(inertia);
    return rate;
  }

  Random random_ = Random::unseeded();
  Host host_;
  State state_ = State::Unit(kAttitude);
  std::array<double, kSlots> slots_{};
  uint32_t untruncated_steps_;
  uint32_t steps_ = 0;
};

}  // namespace
}  // namespace ringstep::envs

RINGSTEP_PLUGIN(ringstep::envs::Quadrotor)

double ringstep_step_time(const ringstep_value* /*config*/) noexcept { return 200e-9; }
