// Env i observes {episode, step, seed}, is rewarded with its action, and ends after i + 1 steps.
// The action 9 makes it fail.
#include <array>
#include <cstring>

#include "ringstep/plugin.hpp"

namespace {

using ringstep::plugin::Host;

class Scripted {
 public:
  static void describe(Host host, const ringstep_value& /*config*/) {
    host.observation(
        {sizeof(ringstep_tensor), nullptr, RINGSTEP_INT32, RINGSTEP_BOX, 1, {3}, 0, 1e6});
    host.action({sizeof(ringstep_tensor), nullptr, RINGSTEP_INT32, RINGSTEP_DISCRETE, 0, {}, 0, 9});
  }

  Scripted(Host host, const ringstep_value& /*config*/, uint32_t index)
      : host_(host), length_(index + 1) {}

  void reset(std::optional<uint64_t> seed, const ringstep_value* options) {
    state_ = {state_[0] + 1, 0, static_cast<int32_t>(seed.value_or(0))};
    if (const ringstep_value* level = ringstep_find(options, "level")) host_.info(*level);
  }

  void step(ringstep_transition& transition) {
    const int32_t action = *static_cast<const int32_t*>(transition.actions[0]);
    if (action == 9) throw std::runtime_error("nine");
    *transition.reward = action;
    transition.terminated = ++state_[1] == length_ ? 1 : 0;
    host_.info(ringstep_make_int("step", state_[1]));
  }

  void observe(void* const* observations) const noexcept {
    std::memcpy(observations[0], state_.data(), sizeof state_);
  }

  bool get(std::string_view name) {
    if (name == "length") host_.reply(ringstep_make_int(nullptr, length_));
    return name == "length";
  }

  bool set(std::string_view name, const ringstep_value& value) {
    if (name == "length") length_ = value.integer;
    return name == "length";
  }

 private:
  Host host_;
  int64_t length_;
  std::array<int32_t, 3> state_{};
};

}  // namespace

RINGSTEP_PLUGIN(Scripted)
