#include "api/env_source.hpp"

#include "plugin/native_group.hpp"
#include "plugin/runtime_files.hpp"
#include "plugin/step_time.hpp"

namespace ringstep {
namespace internal {
namespace {

Value as_keywords(const Value& config) {
  if (config.is_none()) return Value::Dict{};
  if (config.is<Value::Dict>()) return config;
  throw Error(ErrorCode::kInvalidArgument, "an env's config must be a dict");
}

std::shared_ptr<Launch> make_launch(WorkerProgram program, const Value& config) {
  std::string bytes = encode(config);
  const std::optional<Seconds> env_step = program.env_step ? program.env_step(bytes) : std::nullopt;
  return std::make_shared<Launch>(Launch{.config = [bytes](Range) { return bytes; },
                                         .make_transport = on_this_machine(std::move(program)),
                                         .env_step = env_step});
}

}  // namespace

WorkerProgram plugin_program(const std::string& name, const char* default_runtime_dir) {
  const PluginFiles files = find_plugin_files(name, default_runtime_dir);
  WorkerProgram program{spawner({files.worker_program, files.plugin}, Keep::kProgramAndArgument),
                        [files] { return make_plugin_group(files.plugin); }};
  if (files.is_built_in) {
    program.env_step = [files](std::string_view config) { return step_time(files.plugin, config); };
  }
  return program;
}

std::shared_ptr<const Launch> native_launch(const std::string& name, const Value& config,
                                            const char* default_runtime_dir) {
  return make_launch(plugin_program(name, default_runtime_dir), as_keywords(config));
}

}  // namespace internal

EnvSource EnvSource::executable(std::vector<std::string> command, const Value& config) {
  return EnvSource(internal::make_launch({internal::spawner(std::move(command))},
                                         internal::as_keywords(config)));
}

EnvSource EnvSource::gymnasium(const std::string& id, const Value& config,
                               const std::string& python) {
  if (id.starts_with("ringstep/")) {
    return EnvSource(internal::make_launch(
        {internal::spawner({python, "-m", "ringstep._worker", id}, internal::Keep::kNothing)},
        internal::as_keywords(config)));
  }
  return EnvSource(internal::make_launch(
      {internal::spawner({python, "-m", "ringstep._worker"}, internal::Keep::kNothing)},
      Value::Dict{{"id", id}, {"keywords", internal::as_keywords(config)}}));
}

}  // namespace ringstep
