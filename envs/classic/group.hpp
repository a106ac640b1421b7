#pragma once

#include <string_view>
#include <vector>

#include "classic/group_parameters.hpp"
#include "classic/model.hpp"
#include "classic/table.hpp"

namespace ringstep::envs {

// What the config says. Throws std::invalid_argument for an unknown key or a bad value.
struct Settings {
  explicit Settings(const ringstep_value& config);

  bool float32 = false;
  bool avx2 = false;
  uint32_t untruncated_steps = 0;
  std::vector<double> slots;
};

// One worker's envs of kModel, as a structure of arrays. Bad input throws std::invalid_argument.
class Group {
 public:
  // One env's handle. The engine prefetches one cache line of it before a reset, so it fits in one.
  struct alignas(64) Member {
    Random random;
    Group* group;
    uint32_t index;
    bool has_state;
  };

  Group(Host host, const Settings& settings, uint32_t count);
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;

  Host host() const { return host_; }
  Member& member(size_t index) { return members_[index]; }

  void reset(Member& env, const uint64_t* seed, const ringstep_value* options) {
    if (seed) env.random = Random::from_seed(*seed);
    kModel.start(env.random, options, state_.column(env.index));
    steps_[env.index] = 0;
    env.has_state = true;
  }
  void observe(const Member& env, float* out) const { kernels_.observe(arrays_, env.index, out); }

  void step(const Member& env, ringstep_transition& transition);
  void step_all(const ringstep_transitions& transitions);

  // Both return false if no parameter has that name.
  bool get(const Member& env, std::string_view name) const;
  bool set(Member& env, std::string_view name, const ringstep_value& value);

  // The numbers of a state are the rows, and then the parameters unless they are the config's.
  void save(const Member& env) const;
  void load(Member& env, std::string_view state);

 private:
  void run(size_t first, const ringstep_transitions& transitions);

  Host host_;
  Settings settings_;
  Kernels kernels_;
  Table state_;
  GroupParameters parameters_;
  std::vector<uint32_t> steps_;
  std::vector<Member> members_;
  Arrays arrays_;
};

}  // namespace ringstep::envs
