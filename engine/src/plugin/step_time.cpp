#include "plugin/step_time.hpp"

#include "shm/os/handle.hpp"
#include "shm/os/library.hpp"
#include "values/c_value.hpp"
#include "values/codec.hpp"

namespace ringstep::internal {

std::optional<Seconds> step_time(const std::string& plugin, std::string_view config) {
  using Estimate = double (*)(const ringstep_value* config);
  try {
    const auto estimate = reinterpret_cast<Estimate>(os::load_symbol(plugin, "ringstep_step_time"));
    if (estimate == nullptr) return std::nullopt;
    return Seconds(estimate(CValue(decode(config)).get()));
  } catch (const std::exception&) {
    return std::nullopt;  // A worker will do the same, and report what is wrong.
  }
}

}  // namespace ringstep::internal
