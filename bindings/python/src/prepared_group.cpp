#include "prepared_group.hpp"

#include "gil.hpp"
#include "plugin/native_group.hpp"
#include "plugin/runtime_files.hpp"
#include "python_group.hpp"

namespace ringstep::python {

std::unique_ptr<internal::EnvGroup> make_prepared_group(const std::string& id, nb::callable prepare,
                                                        bool local) {
  const auto call_python = [call = share(std::move(prepare)), local](std::string_view config) {
    const HeldGil lock;
    try {
      const nb::object made = (*call)(to_bytes(config));
      const auto part = [&](int index) {
        return std::string(view_of(nb::bytes(nb::object(made[index]))));
      };
      return internal::Prepared{part(0), part(1), part(2), part(3)};
    } catch (const nb::python_error& error) {
      if (local) keep_if_stop(error);
      throw env_raised(nb::module_::import_("ringstep._worker.exceptions")
                           .attr("describe_exception")(error.value(), nb::tuple(), nb::none()));
    }
  };
  return internal::make_plugin_group(internal::find_plugin_files(id, "").plugin, call_python);
}

}  // namespace ringstep::python
