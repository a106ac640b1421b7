#pragma once

#include "supervise/supervisor.hpp"

namespace ringstep::internal {

/// Remote objects that the caller has let go of. Their workers are told with the next command.
class Releases {
 public:
  Releases();
  ~Releases();

  /// `env` is any env of the worker that holds the object. Any thread may call this, at any time.
  void add(uint32_t env, uint64_t id);
  /// Adds those in an env's records, which nobody will read.
  void add_all_in(std::string_view records);
  void add_all_in(const Record& record);

  bool empty() const { return !has_any_.load(std::memory_order_relaxed); }
  void post(Supervisor& supervisor);

 private:
  struct Queue;

  std::unique_ptr<Queue> queue_;
  std::atomic<bool> has_any_{false};
  std::vector<std::string> unposted_;  // the ids that have left the queue, for each worker
};

}  // namespace ringstep::internal
