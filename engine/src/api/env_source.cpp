#include "transport/local_transport.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <set>

#include "plugin/native_group.hpp"

namespace ringstep {
namespace internal {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kBuiltIn = "ringstep/";
constexpr const char* kHost = "ringstep-worker";

std::vector<std::string> worker_environment() {
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    // With these, a worker that loads MPI would take itself for the caller's rank.
    const std::string_view text = *entry;
    if (text.starts_with("OMPI_") || text.starts_with("PMI_") || text.starts_with("PMIX_"))
      continue;
    variables.emplace_back(text);
  }
  // Workers fill the cores already. Most libraries fall back on OpenMP's setting.
  if (std::getenv("OMP_NUM_THREADS") != nullptr) return variables;
  for (const char* name :
       {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMEXPR_NUM_THREADS"}) {
    if (std::getenv(name) == nullptr) variables.push_back(std::string(name) + "=1");
  }
  return variables;
}

/// The directory of the worker host and the built-in envs: lib/ringstep.
fs::path runtime_dir(const char* default_dir) {
  std::vector<fs::path> candidates;
  if (const char* given = std::getenv("RINGSTEP_RUNTIME_DIR")) candidates.emplace_back(given);
  std::error_code ignored;
  if (Dl_info self{}; dladdr(kHost, &self) != 0 && self.dli_fname != nullptr) {
    // For the program itself that name is argv[0], which need not be its path.
    const char* file =
        self.dli_fname == program_invocation_name ? "/proc/self/exe" : self.dli_fname;
    const fs::path home = fs::weakly_canonical(file, ignored).parent_path();
    candidates.insert(candidates.end(),
                      {home / "ringstep", home / "lib/ringstep", home / "../lib/ringstep"});
  }
  if (*default_dir != 0) candidates.emplace_back(default_dir);
  for (const fs::path& directory : candidates) {
    if (fs::exists(directory / kHost, ignored)) return fs::canonical(directory);
  }
  throw Error(ErrorCode::kResource,
              "cannot find ringstep-worker; set RINGSTEP_RUNTIME_DIR to its directory");
}

fs::path find_plugin(const std::string& name, const fs::path& runtime) {
  std::error_code ignored;
  if (!name.starts_with(kBuiltIn) || name.ends_with(".so")) {
    if (fs::is_regular_file(name, ignored)) return fs::absolute(name);
    throw Error(ErrorCode::kInvalidArgument, "there is no plug-in at " + name);
  }
  fs::path path = runtime / (name.substr(kBuiltIn.size()) + ".so");
  if (fs::exists(path, ignored)) return path;
  std::set<std::string> known;
  for (const fs::directory_entry& entry : fs::directory_iterator(runtime)) {
    if (entry.path().extension() == ".so") known.insert(entry.path().stem().string());
  }
  std::string text = "there is no built-in env " + name + "; there are:";
  for (const std::string& id : known) text.append(" ").append(kBuiltIn).append(id);
  throw Error(ErrorCode::kInvalidArgument, text);
}

Value as_keywords(const Value& config) {
  if (config.is_none()) return Value::Dict{};
  if (config.is<Value::Dict>()) return config;
  throw Error(ErrorCode::kInvalidArgument, "an env's config must be a dict");
}

std::shared_ptr<Launch> make_launch(std::vector<std::string> command, const Value& config) {
  auto launch = std::make_shared<Launch>(std::move(command));
  launch->config = [bytes = encode(config)](uint32_t, uint32_t) { return bytes; };
  return launch;
}

}  // namespace

Launch::Launch(std::vector<std::string> worker_command)
    : command(std::move(worker_command)), environment(worker_environment()) {
  if (command.empty()) throw Error(ErrorCode::kInvalidArgument, "a worker's command is empty");
  std::error_code ignored;
  directory = fs::current_path(ignored).string();
}

std::shared_ptr<const Launch> native_launch(const std::string& name, const Value& config,
                                            const char* default_runtime_dir) {
  const fs::path runtime = runtime_dir(default_runtime_dir);
  const std::string plugin = find_plugin(name, runtime).string();
  auto launch = make_launch({(runtime / kHost).string(), plugin}, as_keywords(config));
  launch->local_group = [plugin] { return make_plugin_group(plugin); };
  return launch;
}

}  // namespace internal

EnvSource EnvSource::executable(std::vector<std::string> command, const Value& config) {
  return EnvSource(internal::make_launch(std::move(command), internal::as_keywords(config)));
}

EnvSource EnvSource::gymnasium(const std::string& id, const Value& config,
                               const std::string& python) {
  return EnvSource(
      internal::make_launch({python, "-m", "ringstep._worker"},
                            Value::Dict{{"id", id}, {"keywords", internal::as_keywords(config)}}));
}

}  // namespace ringstep
