// The life of a worker process.
#pragma once

#include "protocol/invitation.hpp"
#include "shm/os/futex.hpp"
#include "shm/segment.hpp"
#include "worker/env_group.hpp"

namespace ringstep::internal {

/// What a pool left in a spawned program's environment. Throws Error (kInvalidArgument) if no pool
/// started this process.
Invitation take_invitation();

class WorkerProcess {
 public:
  /// Takes over the invitation's handles, and closes those of other workers and pools that a fork
  /// has brought along. From now on this process ends when the caller does.
  explicit WorkerProcess(const Invitation& invitation = take_invitation());

  /// A file for the process's stack, which the caller shows if it crashes or hangs.
  const os::Handle& stack_file() const { return *stack_file_; }

  /// Runs the worker loop until the pool closes.
  void serve(EnvGroup& envs);

 private:
  shm::Segment control_, caller_bell_;
  os::WakeLine lines_;  // the sleeper's end of its own bell, and the waker's of the caller's
  os::Handle data_file_;
  const os::Handle* stack_file_ = nullptr;
};

}  // namespace ringstep::internal
