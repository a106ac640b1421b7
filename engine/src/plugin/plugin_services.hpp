#pragma once

#include <optional>

#include "protocol/failure.hpp"
#include "ringstep/engine/spec.hpp"
#include "ringstep/env.h"

namespace ringstep::internal {

/// The callbacks that a native env may call (ringstep_host in C), and what it has said through
/// them.
class PluginServices : public ringstep_host {
 public:
  PluginServices();
  PluginServices(const PluginServices&) = delete;

  /// Throws EnvRaised if a callback returned a failure or misused these services.
  void check(int status) {
    if (status != RINGSTEP_ENV_OK || misuse_) raise(status);
  }

  Spec declared;
  /// Where infos, a reply and a state go during the callbacks that may give them; null otherwise.
  std::string* info_buffer = nullptr;
  std::string* reply_buffer = nullptr;
  std::string* state_buffer = nullptr;

 private:
  template <class Work>
  static void serve(const ringstep_host* host, Work&& work) noexcept;
  [[noreturn]] void raise(int status);

  std::string message_;
  std::optional<std::string> misuse_;
};

}  // namespace ringstep::internal
