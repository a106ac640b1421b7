#pragma once

#include "ringstep/engine/batch.hpp"
#include "supervise/supervisor.hpp"

namespace ringstep::internal {

/// Remote objects that the caller has let go of. Their workers are told with the next command.
class Releases {
 public:
  Releases();
  ~Releases();

  /// `env` is any env of the worker that holds the object. Any thread may call this, at any time.
  void add(uint32_t env, uint64_t id);
  /// Adds those in the infos of a batch that nobody will read.
  void add_all_in(const Batch& batch);

  bool empty() const { return !has_any_.load(std::memory_order_relaxed); }
  void post(Supervisor& supervisor);

 private:
  struct Queue;

  std::unique_ptr<Queue> queue_;
  std::atomic<bool> has_any_{false};
};

}  // namespace ringstep::internal
