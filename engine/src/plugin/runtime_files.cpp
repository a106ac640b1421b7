#include "plugin/runtime_files.hpp"

#include <set>
#include <vector>

#include "ringstep/engine/error.hpp"
#include "shm/os/library.hpp"
#include "shm/os/path.hpp"
#include "shm/os/this_process.hpp"

namespace ringstep::internal {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kBuiltIn = "ringstep/";

fs::path worker_program_in(const fs::path& directory) {
  return (directory / "ringstep-worker").concat(os::kProgramSuffix);
}

/// The directory of the worker program and the built-in envs: lib/ringstep.
fs::path runtime_dir(const char* default_dir) {
  std::vector<fs::path> candidates;
  if (const auto given = os::variable("RINGSTEP_RUNTIME_DIR")) {
    candidates.push_back(os::to_path(*given));
  }
  std::error_code ignored;
  if (const fs::path home = os::own_binary().parent_path(); !home.empty()) {
    candidates.insert(candidates.end(),
                      {home / "ringstep", home / "lib/ringstep", home / "../lib/ringstep"});
  }
  if (*default_dir != 0) candidates.push_back(os::to_path(default_dir));
  for (const fs::path& directory : candidates) {
    if (fs::exists(worker_program_in(directory), ignored)) return fs::canonical(directory);
  }
  throw Error(ErrorCode::kResource,
              "cannot find ringstep-worker; set RINGSTEP_RUNTIME_DIR to its directory");
}

bool is_built_in(const std::string& name) {
  return name.starts_with(kBuiltIn) && !name.ends_with(os::kLibrarySuffix);
}

fs::path find_plugin(const std::string& name, const fs::path& runtime) {
  std::error_code ignored;
  if (!is_built_in(name)) {
    if (fs::is_regular_file(os::to_path(name), ignored)) return fs::absolute(os::to_path(name));
    throw Error(ErrorCode::kInvalidArgument, "there is no plug-in at " + name);
  }
  fs::path path = runtime / os::to_path(name.substr(kBuiltIn.size()).append(os::kLibrarySuffix));
  if (fs::exists(path, ignored)) return path;
  std::set<std::string> known;
  for (const fs::directory_entry& entry : fs::directory_iterator(runtime)) {
    if (entry.path().extension() == os::kLibrarySuffix)
      known.insert(os::to_text(entry.path().stem()));
  }
  std::string text = "there is no built-in env " + name + "; there are:";
  for (const std::string& id : known) text.append(" ").append(kBuiltIn).append(id);
  throw Error(ErrorCode::kInvalidArgument, text);
}

}  // namespace

PluginFiles find_plugin_files(const std::string& name, const char* default_dir) {
  const fs::path runtime = runtime_dir(default_dir);
  return {os::to_text(worker_program_in(runtime)), os::to_text(find_plugin(name, runtime)),
          is_built_in(name)};
}

}  // namespace ringstep::internal
