#include "classic/group.hpp"

#include <array>

#include "common/state.hpp"

namespace ringstep::envs {
namespace {

constexpr std::array<const char*, 2> kPrecisions{"float64", "float32"};
constexpr std::array<const char*, 2> kSimd{"auto", "portable"};

bool picks_second(const ringstep_value& config, const char* key,
                  std::span<const char* const> choices) {
  const ringstep_value* value = ringstep_find(&config, key);
  return value && read_choice(key, *value, choices) == 1;
}

bool can_use_avx2() {
#ifdef RINGSTEP_HAS_AVX2_KERNELS
  return __builtin_cpu_supports("avx2");
#else
  return false;
#endif
}

}  // namespace

Settings::Settings(const ringstep_value& config) : slots(kModel.slots) {
  check_config(config, {"max_episode_steps", "precision", "simd"}, kModel.parameters);
  float32 = picks_second(config, "precision", kPrecisions);
  avx2 = !picks_second(config, "simd", kSimd) && can_use_avx2();
  untruncated_steps = read_untruncated_steps(config, kModel.max_episode_steps);
  configure_parameters(kModel.parameters, config, slots);
}

Group::Group(Host host, const Settings& settings, uint32_t count)
    : host_(host),
      settings_(settings),
      kernels_(kModel.kernels(settings.float32, settings.avx2)),
      state_(kModel.rows, count, settings.float32),
      parameters_(settings.slots, count, settings.float32),
      steps_(count),
      arrays_{.state = state_.data(),
              .state_stride = state_.stride(),
              .steps = steps_.data(),
              .untruncated_steps = settings.untruncated_steps} {
  Random entropy = Random::from_entropy();
  members_.reserve(count);
  for (uint32_t i = 0; i < count; ++i) members_.push_back({entropy.split(), this, i, false});
}

// One env goes through the batched kernel too, so the two ways to step cannot differ by a bit.
void Group::step(const Member& env, ringstep_transition& transition) {
  const uint8_t mask = 1;
  float unused[kMaxRows];
  void* const observations[] = {unused};
  run(env.index, {sizeof(ringstep_transitions), 1, &mask, transition.actions, observations,
                  transition.reward, &transition.terminated, &transition.truncated});
}

void Group::step_all(const ringstep_transitions& transitions) {
  if (transitions.count != members_.size()) {
    throw std::invalid_argument("step_many needs one row for each env of the group");
  }
  parameters_.share_if_equal();
  run(0, transitions);
}

void Group::run(size_t first, const ringstep_transitions& transitions) {
  const int noise = kModel.noise_slot;
  if (noise >= 0 && (!parameters_.shared() || parameters_.of(0)[noise] > 0)) {
    for (size_t env = first; env < first + transitions.count; ++env) {
      const double bound = parameters_.of(env)[noise];
      if (!transitions.mask[env - first] || bound == 0) continue;
      state_.column(env).set(kModel.rows - 1, members_[env].random.uniform(-bound, bound));
    }
  }
  arrays_.parameters = parameters_.table().data();
  arrays_.parameter_stride = parameters_.table().stride();
  arrays_.shared_parameters = parameters_.shared();
  kernels_.step(arrays_, first, transitions);
}

bool Group::get(const Member& env, std::string_view name) const {
  if (const Parameter* parameter = find_parameter(kModel.parameters, name)) {
    reply_parameter(host_, *parameter, parameters_.of(env.index));
  } else if (name == "state" && env.has_state) {
    double state[kMaxRows];
    for (size_t k = 0; k < kModel.states; ++k) state[k] = state_.get(k, env.index);
    reply_numbers(host_, {state, kModel.states});
  } else if (name == "state") {
    host_.reply(ringstep_make_value(nullptr, RINGSTEP_VALUE_NONE));
  } else if (name == "precision") {
    host_.reply(ringstep_make_string(nullptr, kPrecisions[settings_.float32]));
  } else if (name == "simd") {
    host_.reply(ringstep_make_string(nullptr, settings_.avx2 ? "avx2" : "portable"));
  } else {
    return false;
  }
  return true;
}

bool Group::set(Member& env, std::string_view name, const ringstep_value& value) {
  if (const Parameter* parameter = find_parameter(kModel.parameters, name)) {
    const std::span<const double> current = parameters_.of(env.index);
    std::vector<double> slots(current.begin(), current.end());
    read_parameter(*parameter, value, slots);
    parameters_.set(env.index, slots);
  } else if (name == "state") {
    double state[kMaxRows];
    read_numbers(name, value, Domain::kFinite, {state, kModel.states});
    state_.column(env.index).fill({state, kModel.states});
    env.has_state = true;
  } else if (name == "precision" || name == "simd") {
    throw std::invalid_argument("precision and simd are fixed when the envs are made");
  } else {
    return false;
  }
  return true;
}

void Group::save(const Member& env) const {
  struct {
    StateHead head;
    double numbers[kMaxRows + kMaxSlots];
  } saved;
  size_t count = 0;
  for (; count < kModel.rows; ++count) saved.numbers[count] = state_.get(count, env.index);
  const std::span<const double> slots = parameters_.of(env.index);
  if (std::memcmp(slots.data(), settings_.slots.data(), slots.size_bytes()) != 0) {
    for (const double slot : slots) saved.numbers[count++] = slot;
  }
  saved.head = {env.random.words(), steps_[env.index], static_cast<uint32_t>(count)};
  host_.state(&saved, sizeof saved.head + count * sizeof(double));
}

void Group::load(Member& env, std::string_view state) {
  double room[kMaxRows + kMaxSlots];
  const std::span<double> numbers(room, kModel.rows + kModel.slots);
  const StateHead head = read_state(state, numbers, kModel.rows);
  parameters_.set(env.index,
                  head.numbers == kModel.rows ? settings_.slots : numbers.subspan(kModel.rows));
  state_.column(env.index).fill(numbers.first(kModel.rows));
  env.random.set_words(head.random);
  steps_[env.index] = head.steps;
  env.has_state = true;
}

}  // namespace ringstep::envs
