// Finding the files that are installed in lib/ringstep.
#pragma once

#include <string>

namespace ringstep::internal {

struct PluginFiles {
  std::string worker_program;
  std::string plugin;
  bool is_built_in = false;
};

/// `name` is a built-in id or a plug-in's path. `default_dir` is tried last. Throws Error.
PluginFiles find_plugin_files(const std::string& name, const char* default_dir);

}  // namespace ringstep::internal
