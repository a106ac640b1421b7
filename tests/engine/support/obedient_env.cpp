#include "obedient.hpp"
#include "ringstep/plugin.hpp"

namespace obedient {
namespace {

using ringstep::plugin::box;
using ringstep::plugin::Host;

class Env {
 public:
  static void describe(Host host, const ringstep_value& config) {
    static constexpr double kLows[] = {0, -1, 0};
    ringstep_tensor observation = box({3}, 0, 1e9, RINGSTEP_INT64);
    observation.lows = kLows;
    host.observation(observation);
    ringstep_tensor order = ringstep::plugin::discrete(kBlock + 1);
    ringstep_tensor echo = box({}, -1e9, 1e9, RINGSTEP_FLOAT64);
    order.name = "order";
    echo.name = "echo";
    host.action(order);
    if (ringstep_find(&config, "echo") != nullptr) host.action(echo);
  }

  Env(Host host, const ringstep_value& config, uint32_t index)
      : host_(host), index_(index), echoes_(ringstep_find(&config, "echo") != nullptr) {
    if (const auto* gate = ringstep_find(&config, "gate")) {
      gate_ = static_cast<const char*>(gate->data);
    }
  }

  void reset(std::optional<uint64_t> seed, const ringstep_value* options) {
    const ringstep_value* steps = ringstep_find(options, "steps");
    seed_ = seed ? static_cast<int64_t>(*seed) : -1;
    steps_ = steps != nullptr ? steps->integer : 0;
  }

  void step(ringstep_transition& transition) {
    const int64_t order = *static_cast<const int64_t*>(transition.actions[0]);
    if (order == kFail) throw std::runtime_error("told to fail");
    if (order == kDie) on_system::kill(on_system::own_id());
    if (order == kBlock) {
      touch(gate_ + ".reached");
      wait_for_file(gate_);
    }
    if (echoes_) *transition.reward = *static_cast<const double*>(transition.actions[1]);
    transition.terminated = order == kEnd ? 1 : 0;
    host_.info(ringstep_make_int("steps", ++steps_));
  }

  void observe(void* const* observations) const noexcept {
    std::ranges::copy(std::initializer_list{index_, seed_, steps_},
                      static_cast<int64_t*>(observations[0]));
  }

  static constexpr const char* kStateName = "obedient";
  void save() const {
    host_.state(&seed_, sizeof seed_);
    host_.state(&steps_, sizeof steps_);
  }
  void load(std::string_view state) {
    state.copy(reinterpret_cast<char*>(&seed_), sizeof seed_);
    state.copy(reinterpret_cast<char*>(&steps_), sizeof steps_, sizeof seed_);
  }

 private:
  Host host_;
  int64_t index_;
  bool echoes_;
  std::string gate_;
  int64_t seed_ = -1;
  int64_t steps_ = 0;
};

}  // namespace
}  // namespace obedient

RINGSTEP_PLUGIN(obedient::Env)
