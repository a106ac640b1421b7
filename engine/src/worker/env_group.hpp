#pragma once

#include <cstdlib>
#include <functional>
#include <memory>

#include "ringstep/engine/spec.hpp"
#include "shm/os/fork.hpp"
#include "worker/env_calls.hpp"
#include "worker/env_states.hpp"
#include "worker/env_stepping.hpp"

namespace ringstep::internal {

/// The envs of one worker, numbered from 0. It builds and closes them, and gives an interface for
/// each other job. Native, Python and hosted envs differ only behind these interfaces. Any method
/// may throw EnvRaised.
class EnvGroup {
 public:
  virtual ~EnvGroup() = default;

  /// The pool's options that envs need, and what they may tell the caller during a command.
  struct Caller {
    std::function<void(std::string_view)> send;  // to Launch::on_message
    std::function<void(bool)> set_queued;        // see Reporter
    bool seeds_globals = false;                  // the pool's option seed_globals
    bool restarts = false;                       // whether this worker will be replaced if it fails
  };

  // Start-up, in this order.
  virtual void connect(const Caller& /*caller*/) {}
  /// Loads the code of `count` envs, which are the pool's from `first`.
  virtual void load(std::string_view config, uint32_t first, uint32_t count) = 0;
  /// Called for each env in turn.
  virtual void build(uint32_t env) = 0;
  virtual Spec spec() = 0;
  /// How the spaces nest, in bytes that only a group of the same class reads. It decides the order
  /// of values that have no tensor.
  virtual std::string nesting() const { return {}; }
  /// A config that gives a replacement worker these very envs, if the original config may not.
  virtual std::string config_for_replacements() { return {}; }
  /// Called if env 0, whose spec is the pool's, has other shapes or another nesting. Says whether
  /// these envs can use them.
  virtual bool adapt_to(const Spec& /*spec*/, const std::string& /*nesting*/) { return false; }

  // The other jobs, from load() on. They live as long as the group.
  virtual EnvStepping& stepping() = 0;
  virtual EnvCalls& calls() = 0;
  /// Null if the envs have no snapshots.
  virtual EnvStates* states() { return nullptr; }

  /// Called for each env that was built.
  virtual void close(uint32_t env) = 0;

  // The process that the envs run in.
  /// Bracket every command: Python takes its interpreter lock here.
  virtual void enter() {}
  virtual void leave() {}
  /// A signal or a time limit has woken the worker, which has no command. What it throws ends it.
  virtual void idle() {}
  virtual void seed_globals(uint64_t /*seed*/) {}
  /// Once the envs are built: whether all their steps run on threads that they have by now, while
  /// the worker's own thread only waits.
  virtual bool steps_on_own_threads() const { return false; }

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
