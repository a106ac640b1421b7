#pragma once

#include "ringstep/engine/vector_env.hpp"

namespace ringstep {

/// The front of a pool for many threads. Each actor resets and steps envs of its own choosing, and
/// waits only for those.
///
///     Dispatcher dispatcher(pool);
///     // On each thread:
///     Batch batch = dispatcher.reset({.seed = 0}, my_envs);
///     batch = dispatcher.step(actions, my_envs);
///
/// Until it closes, a thread of its own drives the pool, and other calls on the pool throw Error
/// (kConcurrent). A bad request or a failed env throws in that actor alone; an overdue worker
/// (kTimeout) in those that wait for it, which must then reset; a lost worker in all.
class Dispatcher {
 public:
  explicit Dispatcher(Pool pool, AutoresetMode mode = AutoresetMode::kNextStep);
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  ~Dispatcher();

  /// Any thread may call these. The batch has a row for each of `envs`, in that order. They throw
  /// Error (kPending) for an env that is in another actor's call.
  Batch reset(const ResetRequest& request, EnvIds envs);
  Batch step(std::span<const Actions> actions, EnvIds envs);
  Batch step(const Actions& actions, EnvIds envs) { return step({&actions, 1}, envs); }

  /// Gives the pool back, open, without waiting for any env. Calls in progress and later ones throw
  /// Error (kClosed), so any thread may call this to stop the actors.
  void close();

 private:
  class RequestServer;

  std::unique_ptr<RequestServer> server_;
};

}  // namespace ringstep
