// A plug-in from a C++ class: push a unit mass on a spring. It has a Dict observation, two rewards,
// an info, a reset option and a parameter.
#include <cmath>
#include <ringstep/plugin.hpp>

namespace {

using ringstep::plugin::box;
using ringstep::plugin::Host;

double number_in(const ringstep_value& value) {
  if (value.kind == RINGSTEP_VALUE_FLOAT || value.kind == RINGSTEP_VALUE_INT) return value.number;
  throw std::invalid_argument("a number was expected");
}

class Spring {
 public:
  static void describe(Host host, const ringstep_value& /*config*/) {
    for (const char* name : {"position", "velocity"}) {
      ringstep_tensor tensor = box({1}, -HUGE_VAL, HUGE_VAL, RINGSTEP_FLOAT64);
      tensor.name = name;
      host.observation(tensor);
    }
    host.action(box({1}, -1, 1));
    host.rewards(2);
  }

  Spring(Host host, const ringstep_value& config, uint32_t /*index*/) : host_(host) {
    for (const ringstep_value* item = config.first; item != nullptr; item = item->next) {
      if (!set(item->key, *item)) throw std::invalid_argument("the only keyword is stiffness");
    }
  }

  void reset(std::optional<uint64_t> /*seed*/, const ringstep_value* options) {
    const ringstep_value* start = ringstep_find(options, "position");
    position_ = start != nullptr ? number_in(*start) : 1;
    velocity_ = 0;
  }

  void step(ringstep_transition& transition) {
    const double force = *static_cast<const float*>(transition.actions[0]);
    velocity_ += kDt * (force - stiffness_ * position_);
    position_ += kDt * velocity_;
    transition.reward[0] = -std::abs(position_);
    transition.reward[1] = -std::abs(force);
    host_.info(ringstep_make_float("tension", stiffness_ * position_));
  }

  void observe(void* const* observations) const noexcept {
    *static_cast<double*>(observations[0]) = position_;
    *static_cast<double*>(observations[1]) = velocity_;
  }

  bool get(std::string_view name) {
    if (name == "stiffness") host_.reply(ringstep_make_float(nullptr, stiffness_));
    return name == "stiffness";
  }

  bool set(std::string_view name, const ringstep_value& value) {
    if (name == "stiffness") stiffness_ = number_in(value);
    return name == "stiffness";
  }

 private:
  static constexpr double kDt = 0.125;

  Host host_;
  double stiffness_ = 1;
  double position_ = 0;
  double velocity_ = 0;
};

}  // namespace

RINGSTEP_PLUGIN(Spring)
