#include "mujoco/locomotion.hpp"

#include <string>

#include "common/state.hpp"

namespace ringstep::envs {
namespace {

constexpr const char* kHidesPositions = "exclude_current_positions_from_observation";

size_t count_slots(std::span<const Parameter> parameters) {
  size_t count = 0;
  for (const Parameter& parameter : parameters) count += parameter.size;
  return count;
}

}  // namespace

double sum_of_squares(std::span<const double> numbers) {
  double sum = 0;
  for (const double number : numbers) sum += number * number;
  return sum;
}

Locomotion::Locomotion(Host host, const ringstep_value& config, const Task& task)
    : physics_(config),
      slots_(count_slots(task.parameters)),
      host_(host),
      task_(task),
      keywords_(ringstep_find(&config, "keywords")),
      frame_skip_(task.frame_skip),
      hidden_positions_(switched_on(kHidesPositions) ? task.position_axes : 0),
      untruncated_steps_(read_untruncated_steps(*keywords_, 1000)),
      state_(physics_.state_size) {
  std::vector<std::string_view> keys{"max_episode_steps", "xml_file", "frame_skip",
                                     kHidesPositions};
  keys.insert(keys.end(), task.keywords.begin(), task.keywords.end());
  check_config(*keywords_, keys, task.parameters);
  configure_parameters(task.parameters, *keywords_, slots_);
  if (const ringstep_value* given = ringstep_find(keywords_, "frame_skip")) {
    frame_skip_ = read_integer("frame_skip", *given, 1, INT32_MAX);
  }
  if (physics_.qpos.size() < task.least_qpos || physics_.qvel.size() < task.least_qvel ||
      physics_.ctrl.empty()) {
    throw std::invalid_argument("this task needs a model with an actuator, and at least " +
                                std::to_string(task.least_qpos) + " positions and " +
                                std::to_string(task.least_qvel) + " velocities");
  }
}

bool Locomotion::switched_on(const char* keyword) const {
  return read_option(keywords_, keyword, 1, Domain::kFlag) != 0;
}

void Locomotion::start() {
  keywords_ = nullptr;
  physics_.clear();
  keep();
}

void Locomotion::declare_tensors() const {
  host_.observation(
      plugin::box({std::ssize(observation_)}, -kInfinity, kInfinity, RINGSTEP_FLOAT64));
  std::vector<double> lows;
  std::vector<double> highs;
  for (size_t i = 0; i < physics_.ctrl.size(); ++i) {
    lows.push_back(physics_.actuator_ctrlrange[2 * i]);
    highs.push_back(physics_.actuator_ctrlrange[2 * i + 1]);
  }
  // Gymnasium's space is of float32, but its envs use every bit of a float64 action.
  ringstep_tensor action = plugin::box({std::ssize(lows)}, 0, 0, RINGSTEP_FLOAT64);
  action.lows = lows.data();
  action.highs = highs.data();
  host_.action(action);
}

void Locomotion::keep() {
  physics_.save(state_.data());
  place_ = place();
  observation_.clear();
  add(physics_.qpos.subspan(hidden_positions_));
  observe_more();
}

void Locomotion::reset(std::optional<uint64_t> seed, const ringstep_value* /*options*/) {
  if (seed) random_ = Random::from_seed(*seed);
  const double noise = slots_[kNoise];
  physics_.clear();
  for (double& position : physics_.qpos) position += random_.uniform(-noise, noise);
  for (double& velocity : physics_.qvel) {
    velocity += task_.has_normal_velocities ? noise * physics_.standard_normal(random_)
                                            : random_.uniform(-noise, noise);
  }
  physics_.forward();
  keep();
  steps_ = 0;
  report_place();
}

void Locomotion::step(ringstep_transition& transition) {
  const std::span action(static_cast<const double*>(transition.actions[0]), physics_.ctrl.size());
  const Point before = place_;
  physics_.load(state_.data());
  std::ranges::copy(action, physics_.ctrl.begin());
  physics_.step(frame_skip_);
  if (needs_contact_forces_) physics_.compute_contact_forces();
  keep();
  report_place();
  const auto [reward, terminated] =
      judge({(place_[0] - before[0]) / dt(), (place_[1] - before[1]) / dt()}, action);
  *transition.reward = reward;
  transition.terminated = terminated;
  transition.truncated = ++steps_ > untruncated_steps_;
}

void Locomotion::observe(void* const* observations) const noexcept {
  std::ranges::copy(observation_, static_cast<double*>(observations[0]));
}

void Locomotion::add(std::span<const double> numbers) {
  observation_.insert(observation_.end(), numbers.begin(), numbers.end());
}

void Locomotion::add_clipped(std::span<const double> numbers, double low, double high) {
  for (const double number : numbers) observation_.push_back(clip(number, low, high));
}

void Locomotion::report(const char* key, double number) const {
  host_.info(ringstep_make_float(key, number));
}

void Locomotion::report(const char* key, std::span<const double> numbers) const {
  const int64_t length = std::ssize(numbers);
  host_.info(make_numbers(key, numbers.data(), &length));
}

double Locomotion::forward_reward(Point velocity) const {
  const double reward = slots_[kForwardWeight] * velocity[0];
  report("reward_forward", reward);
  return reward;
}

double Locomotion::control_cost(std::span<const double> action) const {
  const double cost = slots_[kControlWeight] * sum_of_squares(action);
  report("reward_ctrl", -cost);
  return cost;
}

bool Locomotion::get(std::string_view name) const {
  if (name == "state") {
    physics_.load(state_.data());
    std::vector<double> state(physics_.qpos.begin(), physics_.qpos.end());
    state.insert(state.end(), physics_.qvel.begin(), physics_.qvel.end());
    reply_numbers(host_, state);
  } else if (name == "dt") {
    host_.reply(ringstep_make_float(nullptr, dt()));
  } else if (name == "frame_skip") {
    host_.reply(ringstep_make_int(nullptr, frame_skip_));
  } else if (const Parameter* parameter = find_parameter(task_.parameters, name)) {
    reply_parameter(host_, *parameter, slots_);
  } else {
    return false;
  }
  return true;
}

bool Locomotion::set(std::string_view name, const ringstep_value& value) {
  if (name == "state") {
    std::vector<double> state(physics_.qpos.size() + physics_.qvel.size());
    read_numbers(name, value, Domain::kFinite, state);
    physics_.clear();  // or the contact forces would be another env's
    physics_.load(state_.data());
    const auto velocities = state.begin() + std::ssize(physics_.qpos);
    std::copy(state.begin(), velocities, physics_.qpos.begin());
    std::copy(velocities, state.end(), physics_.qvel.begin());
    physics_.forward();
    keep();
    return true;
  }
  const Parameter* parameter = find_parameter(task_.parameters, name);
  if (parameter) read_parameter(*parameter, value, slots_);
  return parameter != nullptr;
}

void Locomotion::save() const {
  const std::array<std::span<const double>, 4> parts{state_, observation_, place_, slots_};
  StateHead head{random_.words(), steps_, 0};
  for (const auto part : parts) head.numbers += part.size();
  host_.state(&head, sizeof head);
  for (const auto part : parts) host_.state(part.data(), part.size_bytes());
}

void Locomotion::load(std::string_view state) {
  std::vector<double> numbers(state_.size() + observation_.size() + place_.size() + slots_.size());
  const StateHead head = read_state(state, numbers, numbers.size());
  random_.set_words(head.random);
  steps_ = head.steps;
  auto next = numbers.begin();
  for (const auto part : std::array<std::span<double>, 4>{state_, observation_, place_, slots_}) {
    std::copy_n(next, part.size(), part.begin());
    next += std::ssize(part);
  }
}

}  // namespace ringstep::envs
