// Turns a C++20 class into a plug-in: write RINGSTEP_PLUGIN(MyEnv) once, outside any namespace.
// Each member does the job of the callback with its name in env.h.
//
//   class MyEnv {
//    public:
//     static void describe(Host host, const ringstep_value& config);
//     MyEnv(Host host, const ringstep_value& config, uint32_t index);
//     void reset(std::optional<uint64_t> seed, const ringstep_value* options);
//     void step(ringstep_transition& transition);
//     void observe(void* const* observations) const noexcept;
//
//     // Optional. Both return false if no parameter has that name.
//     bool get(std::string_view name);  // answers through Host::reply
//     bool set(std::string_view name, const ringstep_value& value);
//
//     // Optional, for snapshots. It is the name that turns the other two on.
//     static constexpr const char* kStateName = "MyEnv 1";
//     void save();  // answers through Host::state
//     void load(std::string_view state);
//   };
//
// To fail, throw: std::invalid_argument for bad input, anything else for a fault.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <stdexcept>
#include <string_view>

#include "ringstep/env.h"

namespace ringstep::plugin {

// The services of the process that runs an env. An env may keep a copy.
class Host {
 public:
  explicit Host(const ringstep_host* host) : host_(host) {}

  void observation(const ringstep_tensor& tensor) const { host_->observation(host_, &tensor); }
  void action(const ringstep_tensor& tensor) const { host_->action(host_, &tensor); }
  void rewards(uint32_t count) const { host_->rewards(host_, count); }
  void info(const ringstep_value& item) const { host_->info(host_, &item); }
  void reply(const ringstep_value& value) const { host_->reply(host_, &value); }
  void state(const void* data, size_t count) const { host_->state(host_, data, count); }

  // Runs `body` and turns what it throws into a status, for callbacks written by hand.
  template <class Body>
  int guard(Body&& body) const noexcept {
    try {
      body();
      return RINGSTEP_ENV_OK;
    } catch (const std::invalid_argument& error) {
      return host_->fail(host_, RINGSTEP_ENV_INVALID, error.what());
    } catch (const std::exception& error) {
      return host_->fail(host_, RINGSTEP_ENV_FAILED, error.what());
    } catch (...) {
      return host_->fail(host_, RINGSTEP_ENV_FAILED, "threw something other than a std::exception");
    }
  }

 private:
  const ringstep_host* host_;
};

// An unnamed tensor of numbers. Throws std::invalid_argument above RINGSTEP_MAX_RANK dimensions.
inline ringstep_tensor box(std::initializer_list<int64_t> shape, double low, double high,
                           int32_t dtype = RINGSTEP_FLOAT32) {
  if (shape.size() > RINGSTEP_MAX_RANK) {
    throw std::invalid_argument("a tensor has more than RINGSTEP_MAX_RANK dimensions");
  }
  ringstep_tensor tensor{};
  tensor.size = sizeof tensor;
  tensor.dtype = dtype;
  tensor.kind = RINGSTEP_BOX;
  tensor.rank = static_cast<uint32_t>(shape.size());
  std::copy(shape.begin(), shape.end(), tensor.shape);
  tensor.low = low;
  tensor.high = high;
  return tensor;
}

// An unnamed int64 from 0 to `count` - 1.
inline ringstep_tensor discrete(int64_t count) {
  ringstep_tensor tensor = box({}, 0, static_cast<double>(count - 1), RINGSTEP_INT64);
  tensor.kind = RINGSTEP_DISCRETE;
  return tensor;
}

namespace detail {

template <class Env>
class Adapter {
 public:
  static constexpr ringstep_env table() {
    ringstep_env env{.abi_version = RINGSTEP_ENV_ABI_VERSION,
                     .size = sizeof(ringstep_env),
                     .describe = describe,
                     .create = create,
                     .destroy = destroy,
                     .reset = reset,
                     .step = step,
                     .observe = observe,
                     .get = nullptr,
                     .set = nullptr,
                     .create_many = nullptr,
                     .destroy_many = nullptr,
                     .step_many = nullptr,
                     .state_name = nullptr,
                     .save = nullptr,
                     .load = nullptr};
    // By name alone, so that a wrong signature is a compile error instead of a missing callback.
    if constexpr (requires { &Env::get; }) env.get = get;
    if constexpr (requires { &Env::set; }) env.set = set;
    if constexpr (requires { Env::kStateName; }) {
      env.state_name = Env::kStateName;
      env.save = save;
      env.load = load;
    }
    return env;
  }

 private:
  Adapter(Host host, const ringstep_value& config, uint32_t index)
      : host_(host), env_(host, config, index) {}

  template <class Body>
  static int call(void* handle, Body body) {
    auto& self = *static_cast<Adapter*>(handle);
    return self.host_.guard([&] { body(self.env_); });
  }

  static int describe(const ringstep_host* host, const ringstep_value* config) {
    return Host(host).guard([&] { Env::describe(Host(host), *config); });
  }
  static int create(const ringstep_host* host, const ringstep_value* config, uint32_t index,
                    void** handle) {
    return Host(host).guard([&] { *handle = new Adapter(Host(host), *config, index); });
  }
  static void destroy(void* handle) noexcept { delete static_cast<Adapter*>(handle); }
  static int reset(void* handle, const uint64_t* seed, const ringstep_value* options) {
    return call(handle,
                [&](Env& env) { env.reset(seed ? std::optional(*seed) : std::nullopt, options); });
  }
  static int step(void* handle, ringstep_transition* transition) {
    return call(handle, [&](Env& env) { env.step(*transition); });
  }
  static void observe(const void* handle, void* const* observations) {
    const Env& env = static_cast<const Adapter*>(handle)->env_;
    static_assert(noexcept(env.observe(observations)), "observe cannot fail: declare it noexcept");
    env.observe(observations);
  }
  static int get(void* handle, const char* name) {
    bool known = true;
    const int status = call(handle, [&](Env& env) { known = env.get(name); });
    return known ? status : RINGSTEP_ENV_UNKNOWN;
  }
  static int set(void* handle, const char* name, const ringstep_value* value) {
    bool known = true;
    const int status = call(handle, [&](Env& env) { known = env.set(name, *value); });
    return known ? status : RINGSTEP_ENV_UNKNOWN;
  }
  static int save(void* handle) {
    return call(handle, [](Env& env) { env.save(); });
  }
  static int load(void* handle, const void* state, size_t count) {
    return call(handle, [&](Env& env) { env.load({static_cast<const char*>(state), count}); });
  }

  Host host_;
  Env env_;
};

}  // namespace detail

// The callbacks of a class, for a simulator that serves it from its own main.
template <class Env>
const ringstep_env* table() {
  static constexpr ringstep_env kTable = detail::Adapter<Env>::table();
  return &kTable;
}

}  // namespace ringstep::plugin

#define RINGSTEP_PLUGIN(...) \
  const ringstep_env* ringstep_env_entry(void) { return ::ringstep::plugin::table<__VA_ARGS__>(); }
