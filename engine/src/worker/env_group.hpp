#pragma once

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <memory>
#include <span>

#include "protocol/arguments.hpp"
#include "protocol/command.hpp"
#include "protocol/failure.hpp"
#include "protocol/saved_state.hpp"
#include "ringstep/engine/actions.hpp"
#include "ringstep/engine/error.hpp"
#include "ringstep/engine/spec.hpp"
#include "ringstep/env.h"
#include "shm/os/fork.hpp"

namespace ringstep::internal {

struct Ending {
  bool terminated = false;
  bool truncated = false;

  explicit operator bool() const { return terminated || truncated; }
};

inline void zero_rewards(double* rewards, size_t count) {
  if (count == 1) {
    *rewards = 0;  // The usual case needs no call of memset.
  } else {
    std::fill_n(rewards, count, 0.0);
  }
}

struct Action {
  const void* const* tensors;
  /// Empty if the tensors have the spec's types. Otherwise a DType, or kByValue, for each.
  std::string_view dtypes;
  /// The encoded parts that are not in `tensors`, in the order of the space.
  std::string_view values;

  static constexpr char kByValue = 127;
};

/// The actions of a step, for several envs.
struct StepActions {
  std::span<const Actions> tensors;
  /// For each row, the encoded parts of its action that have no tensor; or empty.
  std::span<const std::string> values;
};

/// What EnvGroup::save has written, with the bytes of its attachments in their order.
struct SavedState {
  std::string_view bytes;
  std::span<const std::string_view> attached;
};

/// The envs of one worker, numbered from 0, with single-env semantics: none resets itself, but see
/// own_resets(). Native and Python envs differ only behind this. Any method may throw EnvRaised.
class EnvGroup {
 public:
  virtual ~EnvGroup() = default;

  /// What envs may tell the caller between enter() and leave().
  struct Caller {
    std::function<void(std::string_view)> send;  // to Launch::on_message
    std::function<void(bool)> set_queued;        // see Reporter
    bool seeds_globals = false;                  // the pool's option seed_globals
    bool restarts = false;                       // whether this worker will be replaced if it fails
  };

  /// Comes first.
  virtual void connect(const Caller& /*caller*/) {}
  /// Loads the code of `count` envs, which are the pool's from `first`.
  virtual void load(std::string_view config, uint32_t first, uint32_t count) = 0;
  /// Called for each env in turn.
  virtual void build(uint32_t env) = 0;
  virtual Spec spec() = 0;
  /// After spec(): a config that gives a replacement these very envs, if the first one may not.
  virtual std::string config_for_replacements() { return {}; }
  /// After spec(): how the spaces nest, in bytes that only a group of the same kind reads. It
  /// decides the order of values that have no tensor.
  virtual std::string nesting() const { return {}; }
  /// The pool, which has env 0's, has other shapes or another nesting. Says whether these envs can
  /// do with them.
  virtual bool adapt_to(const Spec& /*spec*/, const std::string& /*nesting*/) { return false; }

  /// These two leave `info` empty, or encode a dict in it. The seed goes by reference for speed:
  /// copying an optional that was just written stalls the processor, in every automatic reset.
  virtual void reset(uint32_t env, const Seed& seed, std::string_view keywords,
                     std::string& info) = 0;
  /// Comes in place of reset() for an env that the mask leaves out, which may have an info too.
  virtual void skip_reset(uint32_t /*env*/, std::string& /*info*/) {}
  virtual Ending step(uint32_t env, const Action& action, double* reward, std::string& info) = 0;
  /// Has no side effects. Appends the parts without a fixed size to `values`.
  virtual void observe(uint32_t env, void* const* tensors, std::string& values) = 0;

  virtual bool can_step_many() const { return false; }
  /// `dtypes` is as in an Action. It returns true if it has left the observations unwritten, and
  /// each env that it has stepped is to be asked for its info and its observation.
  virtual bool step_many(const ringstep_transitions& /*transitions*/, std::string_view /*dtypes*/) {
    return false;
  }
  /// Empty, or a flag for each env: its episode has ended, and the next step_many will deal with
  /// that by itself. So it is stepped like the others, and whatever it gives is reported.
  virtual std::span<const uint8_t> own_resets() const { return {}; }
  virtual void info_of_step(uint32_t /*env*/, std::string& /*info*/) {}
  /// A hint that these envs are about to be reset. step_many has pushed them out of the cache.
  virtual void prefetch(std::span<const uint32_t> /*envs*/) const {}

  /// Encodes one value in `reply`.
  virtual void call(uint32_t env, Verb verb, const RowArguments& request, std::string& reply) = 0;
  /// After call(), also one that threw: its name, if it may have changed the env in a way that
  /// giving a replacement the same kSet would not.
  virtual std::string changing_call() { return {}; }

  // Snapshots.
  /// Comes before the others in each command, with what the caller's binding has added to it. It
  /// only keeps that, and does not fail.
  virtual void begin_states(std::string_view /*context*/) {}
  /// What made the env.
  virtual const std::string& kind(uint32_t env) = 0;
  /// Whether the env takes states of this kind.
  virtual bool takes(uint32_t env, std::string_view saved_kind) { return kind(env) == saved_kind; }
  /// Appends the env's state, and has no side effects. What it returns lasts for the command.
  virtual std::span<const Attachment> save(uint32_t env, std::string& out) = 0;
  /// Throws if restore() would, and has no side effects. A native env is not asked.
  virtual void check_state(uint32_t /*env*/, const SavedState& /*state*/) {}
  /// As reset(), in that observe() follows.
  virtual void restore(uint32_t env, const SavedState& state, std::string& info) = 0;
  /// As restore(), for an env whose episode is lost, so that reset() follows. `is_own`: the state
  /// was saved from this env's predecessor, and was not restored into it.
  virtual void adopt(uint32_t env, const SavedState& state, bool /*is_own*/) {
    std::string info;
    restore(env, state, info);
  }
  /// Comes before observe() where that repeats an observation, in a restore or a rollout. Leaves in
  /// `info` any part of the observation that travels there.
  virtual void repeat(uint32_t /*env*/, std::string& /*info*/) {}
  /// A reset's keywords, in a form that the workers of another pool can read.
  virtual std::string portable(std::string_view keywords) { return std::string(keywords); }

  // Rollouts with a policy, which only Python envs have.
  /// Empty to drop it.
  virtual void set_policy(std::string_view /*policy*/) {}
  /// Its actions, valid until the next call, for these observations: an array for each tensor.
  /// Leaves in `record` what the caller is to know of them.
  virtual StepActions act(void* const* /*tensors*/, std::string& /*record*/) {
    throw EnvRaised(FailureKind::kTypeError, "its worker cannot run a policy");
  }

  /// Whether an env's failure in this command was the user's Ctrl-C, which ends a rollout.
  virtual bool was_stopped() const { return false; }

  /// Called for each env that was built.
  virtual void close(uint32_t env) = 0;

  virtual void seed_globals(uint64_t /*seed*/) {}
  virtual void release_remote(uint64_t /*id*/) {}
  /// This info, from reset() or step(), will not be sent.
  virtual void discard_info(std::string_view /*info*/) {}
  /// Bracket every command: Python takes its interpreter lock here.
  virtual void enter() {}
  virtual void leave() {}
  /// Once they are built: whether all their steps run on threads that they have by now, while the
  /// worker's own only waits.
  virtual bool steps_on_own_threads() const { return false; }
  /// A signal or a time limit has woken the worker, which has no command. What it throws ends it.
  virtual void idle() {}

 protected:
  /// Must follow every call of an env's code. If the env has forked and its child has come back
  /// here instead of exiting, the child would answer for its parent in shared memory.
  void end_if_child() const {
    if (os::process_generation() != generation_) std::_Exit(1);
  }

 private:
  uint32_t generation_ = os::process_generation();
};

}  // namespace ringstep::internal
