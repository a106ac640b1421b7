// The life of a worker process.
#pragma once

#include "worker/env_group.hpp"
#include "shm/segment.hpp"

namespace ringstep::internal {

class WorkerProcess {
 public:
  /// Takes over what the caller left for this process, which from now on ends when the caller
  /// does. Throws Error (kInvalidArgument) if no pool started it.
  WorkerProcess();

  /// A file for the process's stack, which the caller shows if it crashes or hangs.
  int stack_file() const { return stack_file_; }

  /// Runs the worker loop until the pool closes.
  void serve(EnvGroup& envs);

 private:
  std::optional<shm::Segment> control_;
  shm::Descriptor data_file_;
  int stack_file_ = -1;
};

}  // namespace ringstep::internal
