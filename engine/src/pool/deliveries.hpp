#pragma once

#include "pool/latency.hpp"
#include "pool/row_table.hpp"
#include "supervise/supervisor.hpp"

namespace ringstep::internal {

/// Tracks the steps and resets that are under way, waits for their rows, and hands them over as
/// batches. A batch may hold rows that failed; see BatchData::throw_if_failed.
class Deliveries {
 public:
  /// The one lock-step command that may be under way.
  struct LockStep {
    Op op = Op::kIdle;
    uint32_t view = RowTable::kNobody;
    uint32_t slot = 0;
    uint32_t unfinished = 0;
    bool interrupted = false;  // a wait for it has been cut short
  };

  Deliveries(Supervisor& supervisor, RowTable& table) : supervisor_(supervisor), table_(table) {}

  /// The data segment is there from open() to close().
  void open(std::shared_ptr<DataSegment> data);
  void close() { data_.reset(); }
  const DataSegment& data() const { return *data_; }
  const LockStep& lock_step() const { return lock_step_; }

  /// Throws Error unless these rows can be given a step or a reset now.
  void require_idle(const Rows& rows);
  /// Notes that the command is about to be posted, and gives it its slot and flags.
  void expect(Command& command, uint32_t view, const Rows& rows, Delivery delivery);

  /// For Delivery::kBatch, which must be under way.
  Batch wait_lock_step(Timeout timeout);
  /// For Delivery::kHeld.
  Batch wait_rows(std::span<const uint32_t> rows);
  /// For Delivery::kQueue. At the timeout it gives what is ready, which may be nothing.
  Batch wait_any(size_t least, size_t most, Timeout timeout);
  /// Waits for all that is under way, and gives each batch to `drop`.
  void drain(const std::function<void(const Batch&)>& drop);

  void add_stats(Stats& stats) const;

  // PoolParts forwards these from Listener.
  void on_record(const Record& record);
  void on_finished(const Pending& pending, uint32_t count);
  void on_lost(const Pending& pending);

 private:
  Batch deliver(BatchPointer batch, bool lock_step);

  Supervisor& supervisor_;
  RowTable& table_;
  std::shared_ptr<DataSegment> data_;
  bool uses_mailbox_ = false;
  LockStep lock_step_;
  std::vector<uint32_t> taken_rows_;  // kept, so that a step allocates nothing
  uint64_t steps_ = 0, leased_ = 0, copied_ = 0;
  Latency latency_;
};

}  // namespace ringstep::internal
