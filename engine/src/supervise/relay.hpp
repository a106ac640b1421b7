#pragma once

#include <set>

#include "supervise/worker_set.hpp"
#include "transport/frame.hpp"
#include "transport/local_transport.hpp"
#include "transport/stopwatch.hpp"

namespace ringstep::internal {

/// The far end of a Stream. It runs one node's workers for a caller elsewhere: it passes commands
/// in and rows out, and reports faults. What to do about them is the caller's to decide.
class Relay final : private Listener, private WorkerSet::Owner {
 public:
  explicit Relay(WorkerProgram program) : program_(std::move(program)) {}

  /// Acts on a message, and returns the reply once there is something that the caller waits for.
  /// Since the caller cannot send more until then, it returns within a second in any case.
  std::string exchange(std::string_view message);

 private:
  void on_record(uint32_t worker, const Record& record) override;
  void on_finished(uint32_t worker, const Pending& pending, uint32_t count) override;
  void on_fault(uint32_t worker, const Error& error) override;

  void act_on(const Frame& frame);
  void post(Link& link, std::string_view body);
  /// Gives a rollout its place on this node.
  void place_rollout(Pending& pending);
  void wait();
  void wait_for_exits();
  void report_progress(uint32_t worker, const Pending& pending, uint32_t count);
  bool in_lock_step() const;
  FrameHeader header(uint32_t worker, FrameKind kind) const {
    return {0, worker, generations_[worker], kind};
  }

  WorkerProgram program_;
  std::optional<WorkerSet> workers_;
  std::vector<uint16_t> generations_;
  Range envs_;
  // The node's rows, in one slot: each is copied into a reply as soon as it is finished.
  shm::Segment segment_;
  std::optional<DataLayout> layout_;
  Spec spec_;
  std::optional<shm::Regions> regions_;
  std::shared_ptr<shm::Regions::Lease> rollout_;  // which all workers share, while any is busy
  uint32_t rollout_serial_ = 0;

  std::optional<Error> failure_;  // of the relay itself, which then does nothing more
  std::string reply_;
  bool finished_rows_ = false;  // the reply has some
  bool urgent_ = false;         // the reply must not wait for a lock-step batch
  std::set<uint32_t>
      exiting_;  // workers that have closed their envs, which the caller has yet to hear
  Stopwatch exit_time_;
  os::Time last_traffic_{};
};

}  // namespace ringstep::internal
