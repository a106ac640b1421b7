#include "test_host.hpp"

#include "shm/os/library.hpp"

namespace ringstep::envs::test {

const ringstep_env& load(const std::string& id) {
  const std::string path = (RINGSTEP_ENVS_DIR "/" + id).append(os::kLibrarySuffix);
  void* entry = os::load_symbol(path, "ringstep_env_entry");
  if (!entry) throw std::runtime_error(path + " is no plug-in");
  return *reinterpret_cast<decltype(&ringstep_env_entry)>(entry)();
}

Envs& Envs::self(const ringstep_host* host) {
  return *static_cast<Envs*>(const_cast<ringstep_host*>(host));
}

Envs::Envs(const ringstep_env& table, Items config, uint32_t count)
    : ringstep_host{sizeof(ringstep_host)}, table_(table), envs_(count) {
  using Host = const ringstep_host*;
  observation = [](Host host, const ringstep_tensor* spec) { self(host).observation_spec = *spec; };
  action = [](Host host, const ringstep_tensor* spec) { self(host).action_spec = *spec; };
  rewards = [](Host host, uint32_t number) { self(host).reward_count = number; };
  info = [](Host host, const ringstep_value* item) {
    self(host).info_keys.emplace_back(item->key);
  };
  reply = [](Host host, const ringstep_value* value) {
    const auto* numbers = static_cast<const double*>(value->data);
    if (value->kind == RINGSTEP_VALUE_STRING) {
      self(host).text_.assign(static_cast<const char*>(value->data), value->count);
    } else if (value->kind == RINGSTEP_VALUE_ARRAY) {
      self(host).numbers_.assign(numbers, numbers + value->shape[0]);
    } else if (value->kind != RINGSTEP_VALUE_NONE) {
      self(host).numbers_.push_back(value->number);
    }
  };
  fail = [](Host host, int status, const char* message) {
    self(host).error_ = message;
    return status;
  };

  const ringstep_value dict = ringstep_make_dict(nullptr, config.data(), config.size());
  check(table_.describe(this, &dict));
  if (table_.create_many) {
    check(table_.create_many(this, &dict, 0, count, &group_, envs_.data()));
  } else {
    for (uint32_t i = 0; i < count; ++i) check(table_.create(this, &dict, i, &envs_[i]));
  }
}

Envs::~Envs() {
  if (group_) {
    table_.destroy_many(group_);
  } else {
    for (void* env : envs_) table_.destroy(env);
  }
}

void Envs::check(int status) const {
  if (status != RINGSTEP_ENV_OK) throw Refusal(status, error_);
}

const void* Envs::encode(const Numbers& values) {
  if (action_spec.dtype == RINGSTEP_INT64) {
    integers_.assign(values.begin(), values.end());
    return integers_.data();
  }
  floats_.assign(values.begin(), values.end());
  return floats_.data();
}

std::vector<float> Envs::reset(size_t env, std::optional<uint64_t> seed, Items options) {
  const ringstep_value dict = ringstep_make_dict(nullptr, options.data(), options.size());
  check(table_.reset(envs_[env], seed ? &*seed : nullptr, options.empty() ? nullptr : &dict));
  return observe(env);
}

std::vector<float> Envs::observe(size_t env) const {
  std::vector<float> numbers(observation_spec.shape[0]);
  void* const tensors[] = {numbers.data()};
  table_.observe(envs_[env], tensors);
  return numbers;
}

Row Envs::step(size_t env, const Numbers& values) {
  const void* const actions[] = {encode(values)};
  Numbers reward(reward_count);
  ringstep_transition transition{sizeof transition, actions, reward.data(), 0, 0};
  check(table_.step(envs_[env], &transition));
  return {observe(env), reward[0], transition.terminated == 1, transition.truncated == 1};
}

std::vector<Row> Envs::step_many(const Numbers& values, const std::vector<uint8_t>& mask) {
  const size_t count = mask.size(), width = observation_spec.shape[0];
  std::vector<float> numbers(count * width);
  Numbers reward(count);
  std::vector<uint8_t> terminated(count), truncated(count);
  const void* const actions[] = {encode(values)};
  void* const tensors[] = {numbers.data()};
  const ringstep_transitions transitions{sizeof transitions,
                                         static_cast<uint32_t>(count),
                                         mask.data(),
                                         actions,
                                         tensors,
                                         reward.data(),
                                         terminated.data(),
                                         truncated.data()};
  check(table_.step_many(group_, &transitions));
  std::vector<Row> rows;
  rows.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    const float* first = &numbers[i * width];
    rows.push_back({{first, first + width}, reward[i], terminated[i] == 1, truncated[i] == 1});
  }
  return rows;
}

Numbers Envs::get(size_t env, const char* name) {
  numbers_.clear();
  check(table_.get(envs_[env], name));
  return numbers_;
}

std::string Envs::get_text(size_t env, const char* name) {
  text_.clear();
  check(table_.get(envs_[env], name));
  return text_;
}

void Envs::set_value(size_t env, const char* name, const ringstep_value& value) {
  check(table_.set(envs_[env], name, &value));
}

void Envs::set(size_t env, const char* name, const Numbers& numbers) {
  const int64_t length = std::ssize(numbers);
  ringstep_value array = ringstep_make_value(nullptr, RINGSTEP_VALUE_ARRAY);
  array.dtype = RINGSTEP_FLOAT64;
  array.data = numbers.data();
  array.rank = length == 1 ? 0 : 1;
  array.shape = &length;
  set_value(env, name, array);
}

}  // namespace ringstep::envs::test
