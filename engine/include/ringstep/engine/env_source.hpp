#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ringstep/engine/value.hpp"

namespace ringstep {
namespace internal {
struct Launch;

// Where CMake put the worker program, for a program that lies far from it.
#ifdef RINGSTEP_DEFAULT_RUNTIME_DIR
inline constexpr const char* kDefaultRuntimeDir = RINGSTEP_DEFAULT_RUNTIME_DIR;
#else
inline constexpr const char* kDefaultRuntimeDir = "";
#endif

std::shared_ptr<const Launch> native_launch(const std::string& name, const Value& config,
                                            const char* default_runtime_dir);
}  // namespace internal

/// Says what a pool's workers run. `config` is a dict of keywords for each env. Each function
/// throws Error (kInvalidArgument) for what it can tell is wrong before a worker starts.
class EnvSource {
 public:
  /// A built-in env, such as "ringstep/CartPole-v1", or the path of a plug-in.
  static EnvSource native(const std::string& name, const Value& config = {}) {
    return EnvSource(internal::native_launch(name, config, internal::kDefaultRuntimeDir));
  }
  /// A program, with its arguments, that calls ringstep_serve.
  static EnvSource executable(std::vector<std::string> command, const Value& config = {});
  /// A Gymnasium env by id, in an interpreter that has the ringstep package. The built-in MuJoCo
  /// envs, such as "ringstep/Ant-v5", need one too.
  static EnvSource gymnasium(const std::string& id, const Value& config = {},
                             const std::string& python = "python3");

  explicit EnvSource(std::shared_ptr<const internal::Launch> launch) : launch_(std::move(launch)) {}

 private:
  friend class Pool;

  std::shared_ptr<const internal::Launch> launch_;
};

}  // namespace ringstep
