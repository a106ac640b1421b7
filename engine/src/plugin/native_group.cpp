#include "plugin/native_group.hpp"

#include <cstring>

#include "plugin/native_kind.hpp"
#include "plugin/plugin_services.hpp"
#include "shm/os/handle.hpp"
#include "shm/os/library.hpp"
#include "shm/os/processor.hpp"
#include "values/c_value.hpp"

namespace ringstep::internal {
namespace {

[[noreturn]] void reject(const std::string& why) { throw EnvRaised(FailureKind::kValueError, why); }

/// The library stays loaded: its threads or exit handlers may outlive its envs.
const ringstep_env* load_plugin(const std::string& path) {
  void* entry = nullptr;
  try {
    entry = os::load_symbol(path, "ringstep_env_entry");
  } catch (const os::Refused& refused) {
    reject(std::string("cannot load the plug-in: ") + refused.what());
  }
  if (entry == nullptr) {
    reject(path + " is no plug-in: it does not export ringstep_env_entry (see ringstep/env.h)");
  }
  return reinterpret_cast<decltype(&ringstep_env_entry)>(entry)();
}

ringstep_env checked_table(const ringstep_env* table) {
  if (table == nullptr) reject("the env's table of callbacks is null");
  if (table->abi_version != RINGSTEP_ENV_ABI_VERSION) {
    reject("the env was built for ABI version " + std::to_string(table->abi_version) +
           ", and this ringstep has version " + std::to_string(RINGSTEP_ENV_ABI_VERSION));
  }
  ringstep_env env{};
  std::memcpy(&env, table, std::min<size_t>(table->size, sizeof env));
  const bool many = env.create_many != nullptr;
  if (env.describe == nullptr || (env.create == nullptr && !many) || env.reset == nullptr ||
      env.step == nullptr || env.observe == nullptr) {
    reject("the env's table needs its size, describe, create, reset, step and observe");
  }
  if (many != (env.destroy_many != nullptr) || many != (env.step_many != nullptr)) {
    reject("the env's table needs all of create_many, destroy_many and step_many, or none");
  }
  const bool saves = env.save != nullptr;
  if (saves != (env.load != nullptr) || saves != (env.state_name != nullptr)) {
    reject("the env's table needs all of state_name, save and load, or none");
  }
  return env;
}

void check_tensors(const std::string& role, const std::vector<TensorSpec>& tensors) {
  if (tensors.empty()) reject("impossible spec: describe declared no " + role);
  for (const TensorSpec& tensor : tensors) {
    if (tensor.name.empty() && tensors.size() > 1) {
      reject("impossible spec: each of several " + role + " tensors needs a name");
    }
  }
}

/// Points one of the buffers of PluginServices at `buffer`, for the length of one callback.
class ScopedBuffer {
 public:
  ScopedBuffer(std::string*& slot, std::string& buffer) : slot_(slot) { slot_ = &buffer; }
  ScopedBuffer(const ScopedBuffer&) = delete;
  ~ScopedBuffer() { slot_ = nullptr; }

 private:
  std::string*& slot_;
};

/// What some bytes were last decoded to. The envs of one call or reset mostly get the same.
template <class T>
class LastDecoded {
 public:
  template <class Decode>
  const T& of(std::string_view bytes, Decode&& decode_them) {
    if (bytes.empty() || bytes != bytes_) {
      bytes_.clear();
      decoded_ = decode_them();
      bytes_ = bytes;
    }
    return decoded_;
  }

 private:
  std::string bytes_;
  T decoded_;
};

class NativeGroup final : public EnvStepping,
                          public BatchStepping,
                          public EnvGroup,
                          public EnvCalls,
                          public EnvStates {
 public:
  explicit NativeGroup(std::function<const ringstep_env*()> find, Prepare prepare = {})
      : find_(std::move(find)), prepare_(std::move(prepare)) {}

  void load(std::string_view config, uint32_t first, uint32_t count) override {
    const ringstep_env* table = find_();
    end_if_child();
    table_ = checked_table(table);
    const std::string given(config);
    Prepared prepared = prepare_ ? prepare_(config) : Prepared{given, given, given};
    config_.emplace(decode(prepared.config));
    if (table_.save != nullptr) {
      kind_ = native_kind(table_.state_name, decode(prepared.keywords));
      kind_of_version_1_ = native_kind(table_.state_name, decode(prepared.keywords_of_version_1));
    }
    config_for_replacements_ = std::move(prepared.config_for_replacements);
    first_ = first;
    check(table_.describe(&services_, config_->get()));
    spec_ = services_.declared;
    check_tensors("observation", spec_.observations);
    check_tensors("action", spec_.actions);
    reward_count_ = spec_.reward_count();
    envs_.resize(count);
  }

  void build(uint32_t env) override {
    if (batch() == nullptr) {
      check(table_.create(&services_, config_->get(), first_ + env, &envs_[env]));
    } else if (env == 0) {
      const auto count = static_cast<uint32_t>(envs_.size());
      check(table_.create_many(&services_, config_->get(), first_, count, &group_, envs_.data()));
    }
  }

  Spec spec() override { return spec_; }
  std::string config_for_replacements() override { return std::move(config_for_replacements_); }

  EnvStepping& stepping() override { return *this; }
  EnvCalls& calls() override { return *this; }
  EnvStates* states() override { return table_.save != nullptr ? this : nullptr; }

  void reset(uint32_t env, const Seed& seed, std::string_view keywords,
             std::string& info) override {
    const ringstep_value* options = keywords.empty() ? nullptr : options_in(keywords);
    const ScopedBuffer scoped(services_.info_buffer, info);
    check(table_.reset(envs_[env], seed ? &*seed : nullptr, options));
  }

  Ending step(uint32_t env, const Action& action, double* reward, std::string& info) override {
    zero_rewards(reward, reward_count_);
    ringstep_transition transition{sizeof transition, action.tensors, reward, 0, 0};
    const ScopedBuffer scoped(services_.info_buffer, info);
    check(table_.step(envs_[env], &transition));
    return {transition.terminated != 0, transition.truncated != 0};
  }

  void observe(uint32_t env, void* const* tensors, std::string& /*values*/) override {
    table_.observe(envs_[env], tensors);
    end_if_child();
  }

  BatchStepping* batch() override { return table_.step_many != nullptr ? this : nullptr; }
  bool step_many(const ringstep_transitions& transitions, std::string_view /*dtypes*/) override {
    check(table_.step_many(group_, &transitions));
    return false;
  }
  void prefetch(std::span<const uint32_t> envs) const override {
    for (const uint32_t env : envs) os::prefetch(envs_[env]);
  }

  void call(uint32_t env, Verb verb, const RowArguments& request, std::string& reply) override {
    if (verb != Verb::kGet && verb != Verb::kSet) {
      throw EnvRaised(FailureKind::kTypeError, "a native env has parameters, but no Python object");
    }
    const std::string& name = name_.of(request.shared, [&] {
      return decode(request.shared).as<Value::List>().at(0).as<std::string>();
    });
    Encoder(reply).none();
    int status = RINGSTEP_ENV_UNKNOWN;
    if (verb == Verb::kGet && table_.get != nullptr) {
      const ScopedBuffer scoped(services_.reply_buffer, reply);
      status = table_.get(envs_[env], name.c_str());
    } else if (verb == Verb::kSet && table_.set != nullptr) {
      const auto read = [&] { return std::make_unique<CValue>(decode(request.own)); };
      status = table_.set(envs_[env], name.c_str(), value_.of(request.own, read)->get());
    }
    if (status == RINGSTEP_ENV_UNKNOWN) {
      const std::string text =
          "it has no parameter \"" + name + (verb == Verb::kGet ? "\" to get" : "\" to set");
      services_.fail(&services_, status, text.c_str());
    }
    check(status);
  }

  const std::string& kind(uint32_t /*env*/) override { return kind_; }
  bool takes(uint32_t /*env*/, std::string_view saved_kind) override {
    return kind_ == saved_kind || kind_of_version_1_ == saved_kind;
  }

  std::span<const Attachment> save(uint32_t env, std::string& out) override {
    const ScopedBuffer scoped(services_.state_buffer, out);
    check(table_.save(envs_[env]));
    return {};
  }

  void restore(uint32_t env, const SavedState& state, std::string& /*info*/) override {
    check(table_.load(envs_[env], state.bytes.data(), state.bytes.size()));
  }

  void close(uint32_t env) override {
    if (batch() != nullptr) {
      if (env + 1 == envs_.size()) table_.destroy_many(group_);
    } else if (table_.destroy != nullptr) {
      table_.destroy(envs_[env]);
    }
    end_if_child();
  }

 private:
  void check(int status) {
    end_if_child();
    services_.check(status);
  }

  const ringstep_value* options_in(std::string_view keywords) {
    const auto& options = options_.of(keywords, [&]() -> std::unique_ptr<CValue> {
      const Value decoded = decode(keywords);
      const Value* seed = decoded.find("seed");
      if (seed != nullptr && !seed->is_none()) reject("a seed must be from 0 to 2**64 - 1");
      const Value* given = decoded.find("options");
      if (given == nullptr || given->is_none()) return nullptr;
      if (!given->is<Value::Dict>()) reject("options must be a dict");
      return std::make_unique<CValue>(*given);
    });
    return options ? options->get() : nullptr;
  }

  std::function<const ringstep_env*()> find_;
  Prepare prepare_;
  ringstep_env table_{};
  PluginServices services_;
  Spec spec_;
  size_t reward_count_ = 1;
  std::optional<CValue> config_;
  LastDecoded<std::unique_ptr<CValue>> options_, value_;
  LastDecoded<std::string> name_;
  std::string kind_, kind_of_version_1_, config_for_replacements_;
  uint32_t first_ = 0;
  void* group_ = nullptr;
  std::vector<void*> envs_;
};

}  // namespace

std::unique_ptr<EnvGroup> make_native_group(const ringstep_env* table) {
  return std::make_unique<NativeGroup>([table] { return table; });
}

std::unique_ptr<EnvGroup> make_plugin_group(std::string path, Prepare prepare) {
  return std::make_unique<NativeGroup>([path = std::move(path)] { return load_plugin(path); },
                                       std::move(prepare));
}

}  // namespace ringstep::internal
