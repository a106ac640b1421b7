// An env that does nothing and never ends, so that a benchmark of it measures only the engine.
#include <algorithm>

#include "common/step_time.hpp"
#include "common/values.hpp"

namespace ringstep::envs {
namespace {

class Probe {
 public:
  static void describe(Host host, const ringstep_value& config) {
    check_config(config, {"size"});
    host.observation(plugin::box({read_size(config)}, -kInfinity, kInfinity));
    host.action(plugin::discrete(2));
  }

  Probe(Host host, const ringstep_value& config, uint32_t)
      : host_(host), size_(read_size(config)) {}

  void reset(std::optional<uint64_t>, const ringstep_value*) { steps_ = 0; }
  void step(ringstep_transition&) { ++steps_; }

  // The count of steps, so that a stale observation can be told from a fresh one.
  void observe(void* const* observations) const noexcept {
    std::fill_n(static_cast<float*>(observations[0]), size_, static_cast<float>(steps_));
  }

  static constexpr const char* kStateName = "ringstep/Probe-v0";
  void save() const { host_.state(&steps_, sizeof steps_); }
  void load(std::string_view state) {
    if (state.size() != sizeof steps_)
      throw std::invalid_argument("the saved state has the wrong size");
    state.copy(reinterpret_cast<char*>(&steps_), sizeof steps_);
  }

 private:
  static int64_t read_size(const ringstep_value& config) {
    const ringstep_value* size = ringstep_find(&config, "size");
    return size ? read_integer("size", *size, 1, INT32_MAX) : 1;
  }

  Host host_;
  int64_t size_;
  int64_t steps_ = 0;
};

}  // namespace
}  // namespace ringstep::envs

RINGSTEP_PLUGIN(ringstep::envs::Probe)

double ringstep_step_time(const ringstep_value* config) noexcept {
  const ringstep_value* size = ringstep_find(config, "size");
  return 20e-9 + 0.1e-9 * static_cast<double>(size ? std::max<int64_t>(size->integer, 0) : 1);
}
