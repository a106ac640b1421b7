#pragma once

#include <string>

#include "protocol/arguments.hpp"
#include "protocol/command.hpp"

namespace ringstep::internal {

/// The part of an EnvGroup that serves calls, such as get_attr. Any method may throw EnvRaised.
class EnvCalls {
 public:
  virtual ~EnvCalls() = default;

  /// Encodes one value in `reply`.
  virtual void call(uint32_t env, Verb verb, const RowArguments& request, std::string& reply) = 0;
  /// After call(), also one that threw: the call's name, if it may have changed the env in a way
  /// that giving a replacement worker the same kSet would not. Otherwise empty.
  virtual std::string changing_call() { return {}; }
  /// The caller has dropped its last reference to this remote object.
  virtual void release_remote(uint64_t /*id*/) {}
};

}  // namespace ringstep::internal
