#pragma once

#include <span>
#include <string>

#include "protocol/failure.hpp"
#include "protocol/saved_state.hpp"

namespace ringstep::internal {

/// What EnvStates::save has written, with the bytes of its attachments in their order.
struct SavedState {
  std::string_view bytes;
  std::span<const std::string_view> attached;
};

/// The part of an EnvGroup that saves and restores envs. Any method may throw EnvRaised, except
/// set_context().
class EnvStates {
 public:
  virtual ~EnvStates() = default;

  /// Comes before the other methods in each command, with what the caller's binding has added to
  /// that command.
  virtual void set_context(std::string_view /*context*/) {}

  /// Names what made the env. A snapshot stores it, so that no other env gets the state.
  virtual const std::string& kind(uint32_t env) = 0;
  /// Whether the env takes states of this kind.
  virtual bool takes(uint32_t env, std::string_view saved_kind) = 0;
  /// Whether check_state() reads the state. If not, the caller does not send states for a check.
  virtual bool checks_states() const { return false; }
  /// Throws if restore() would, and has no side effects.
  virtual void check_state(uint32_t /*env*/, const SavedState& /*state*/) {}

  /// Appends the env's state, and has no side effects. What it returns lasts for the command.
  virtual std::span<const Attachment> save(uint32_t env, std::string& out) = 0;
  /// As after a reset, EnvStepping::observe follows.
  virtual void restore(uint32_t env, const SavedState& state, std::string& info) = 0;
  /// As restore(), for an env whose episode is lost, so that a reset follows. `is_own`: the state
  /// was saved from this env's predecessor, and was not restored into it.
  virtual void adopt(uint32_t env, const SavedState& state, bool /*is_own*/) {
    std::string info;
    restore(env, state, info);
  }
  /// A reset's keywords, in a form that the workers of another pool can read.
  virtual std::string portable(std::string_view keywords) { return std::string(keywords); }
};

/// For what EnvGroup::states gives. Throws EnvRaised if the envs have no snapshots.
inline EnvStates& require_states(EnvStates* states) {
  if (states != nullptr) return *states;
  throw EnvRaised(
      FailureKind::kTypeError,
      "it has no snapshots: a plug-in needs state_name, save and load (see ringstep/env.h)");
}

}  // namespace ringstep::internal
