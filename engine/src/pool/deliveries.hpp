#pragma once

#include "pool/latency.hpp"
#include "pool/releases.hpp"
#include "pool/rollouts.hpp"
#include "pool/row_table.hpp"
#include "supervise/supervisor.hpp"

namespace ringstep::internal {

/// Tracks the steps and resets that are under way, waits for their rows, and hands them over as
/// batches. A batch may hold rows that failed; see BatchData::errors.
///
/// Rows stay pending after a wait, and the next wait gives them again, until they are retired. So
/// whatever goes wrong on their way to the user, they are not lost.
class Deliveries {
 public:
  /// The one lock-step command that may be under way.
  struct LockStep {
    Op op = Op::kIdle;
    uint32_t view = RowTable::kNobody;
    uint32_t slot = 0;
    uint32_t unfinished = 0;
    bool interrupted = false;  // a wait for it has begun, and the user has not got its result
    bool shown = false;        // a wait has given its batch
  };

  Deliveries(Supervisor& supervisor, RowTable& table, Releases& releases)
      : supervisor_(supervisor),
        table_(table),
        releases_(releases),
        rollouts_(supervisor, table, releases) {}

  /// The data segment is there from open() to close().
  void open(std::shared_ptr<DataSegment> data);
  void close() {
    rollouts_.close();
    aside_rows_.reset();
    data_.reset();
  }
  Rollouts& rollouts() { return rollouts_; }
  const DataSegment& data() const { return *data_; }
  const LockStep& lock_step() const { return lock_step_; }
  void mark_interrupted() { lock_step_.interrupted = lock_step_.op != Op::kIdle; }

  /// Throws Error unless these rows can be given a step or a reset now.
  void require_idle(const Rows& rows);
  /// Throws Error if a lock-step command that steps the envs is pending.
  void require_no_steps();
  /// Gives a command its slot and flags.
  void address(Command& command, Delivery delivery) const;
  /// Notes that the command is about to be posted.
  void expect(const Command& command, uint32_t view, const Rows& rows, Delivery delivery) noexcept;
  void expect_rollout(std::shared_ptr<RolloutData> rollout, uint32_t view) noexcept;

  /// For Delivery::kBatch, which must be under way: the second if it is a rollout.
  Batch wait_lock_step(Timeout timeout);
  std::shared_ptr<const RolloutData> wait_rollout(Timeout timeout);
  /// For Delivery::kHeld.
  Batch wait_rows(std::span<const uint32_t> rows);
  /// For Delivery::kQueue. At the timeout it gives what is ready, which may be nothing.
  Batch wait_any(size_t least, size_t most, Timeout timeout);
  /// Waits for all that is under way.
  void wait_for_all();

  // Each ends what the wait of its name has given. `unread`: nobody has its Remotes.
  void retire_lock_step(bool unread);
  void retire_rows(std::span<const uint32_t> rows, bool unread);
  void retire_ready_rows(bool unread);
  /// After wait_for_all, ends it all unread.
  void drop_all();
  /// The same, except for the first-ready rows whose mask is 0. They are set aside for the
  /// lock-step command that must follow, and are pending again once that is retired. If it throws,
  /// nothing has changed.
  void drop_only(std::span<const uint8_t> mask);

  void add_stats(Stats& stats) const;

  // PoolParts forwards these from Listener.
  void on_record(uint32_t worker, const Record& record);
  void on_finished(const Pending& pending, uint32_t count);
  void on_lost(uint32_t worker, const Pending& pending);

 private:
  void check_segment();
  void end_lock_step(bool unread);
  Batch batch_of(const Rows& rows, BatchPointer batch);

  Supervisor& supervisor_;
  RowTable& table_;
  Releases& releases_;
  Rollouts rollouts_;
  std::shared_ptr<DataSegment> data_;
  bool uses_mailbox_ = false;
  LockStep lock_step_;
  std::vector<uint32_t> ready_rows_;  // from wait_any, and not yet retired
  std::vector<RowTable::Aside> aside_;
  BatchPointer aside_rows_;  // their copy, since the lock-step command may use their slot
  uint64_t steps_ = 0, leased_ = 0, copied_ = 0;
  Latency latency_;
};

}  // namespace ringstep::internal
