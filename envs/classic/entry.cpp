// The callbacks of every classic plug-in.
#include "classic/group.hpp"
#include "common/step_time.hpp"

namespace ringstep::envs {
namespace {

template <class Body>
int call(void* handle, Body body) {
  auto& env = *static_cast<Group::Member*>(handle);
  return env.group->host().guard([&] { body(*env.group, env); });
}

int describe(const ringstep_host* services, const ringstep_value* config) {
  const Host host(services);
  return host.guard([&] {
    const Settings checked(*config);
    ringstep_tensor observation = plugin::box({std::ssize(kModel.low)}, -kInfinity, kInfinity);
    observation.lows = kModel.low.data();
    observation.highs = kModel.high.data();
    host.observation(observation);
    host.action(kModel.action());
  });
}

int reset(void* handle, const uint64_t* seed, const ringstep_value* options) {
  return call(handle, [&](Group& group, auto& env) { group.reset(env, seed, options); });
}

int step(void* handle, ringstep_transition* transition) {
  return call(handle, [&](Group& group, auto& env) { group.step(env, *transition); });
}

void observe(const void* handle, void* const* observations) {
  const auto& env = *static_cast<const Group::Member*>(handle);
  env.group->observe(env, static_cast<float*>(observations[0]));
}

int get(void* handle, const char* name) {
  bool known = true;
  const int status = call(handle, [&](Group& group, auto& env) { known = group.get(env, name); });
  return known ? status : RINGSTEP_ENV_UNKNOWN;
}

int set(void* handle, const char* name, const ringstep_value* value) {
  bool known = true;
  const int status =
      call(handle, [&](Group& group, auto& env) { known = group.set(env, name, *value); });
  return known ? status : RINGSTEP_ENV_UNKNOWN;
}

int save(void* handle) {
  return call(handle, [](Group& group, auto& env) { group.save(env); });
}

int load(void* handle, const void* state, size_t count) {
  const std::string_view bytes(static_cast<const char*>(state), count);
  return call(handle, [&](Group& group, auto& env) { group.load(env, bytes); });
}

int create_many(const ringstep_host* host, const ringstep_value* config, uint32_t, uint32_t count,
                void** handle, void** envs) {
  return Host(host).guard([&] {
    auto* group = new Group(Host(host), Settings(*config), count);
    for (uint32_t i = 0; i < count; ++i) envs[i] = &group->member(i);
    *handle = group;
  });
}

void destroy_many(void* handle) { delete static_cast<Group*>(handle); }

int step_many(void* handle, const ringstep_transitions* transitions) {
  auto& group = *static_cast<Group*>(handle);
  return group.host().guard([&] { group.step_all(*transitions); });
}

const ringstep_env kTable{.abi_version = RINGSTEP_ENV_ABI_VERSION,
                          .size = sizeof(ringstep_env),
                          .describe = describe,
                          .reset = reset,
                          .step = step,
                          .observe = observe,
                          .get = get,
                          .set = set,
                          .create_many = create_many,
                          .destroy_many = destroy_many,
                          .step_many = step_many,
                          .state_name = kModel.id,
                          .save = save,
                          .load = load};

}  // namespace
}  // namespace ringstep::envs

const ringstep_env* ringstep_env_entry() { return &ringstep::envs::kTable; }

double ringstep_step_time(const ringstep_value* /*config*/) noexcept {
  return ringstep::envs::kModel.step_time;
}
