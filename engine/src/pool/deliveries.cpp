#include "pool/deliveries.hpp"

#include <cstring>

#include "pool/pending_error.hpp"

namespace ringstep::internal {

void Deliveries::open(std::shared_ptr<DataSegment> data) {
  data_ = std::move(data);
  const auto& links = supervisor_.workers().links();
  uses_mailbox_ = links.size() == 1 && links[0]->mailbox() != nullptr &&
                  data_->layout().slot.truncated().offset + table_.size() <= sizeof(shm::Mailbox);
}

void Deliveries::require_idle(const Rows& rows) {
  if (lock_step_.op != Op::kIdle) {
    throw PendingError(lock_step_.op, std::string("a ") + name_of(lock_step_.op) +
                                          " is still pending: wait for it, or reset");
  }
  table_.require_idle(rows);
}

void Deliveries::expect(Command& command, uint32_t view, const Rows& rows, Delivery delivery) {
  if (command.op == Op::kStep) steps_ += rows.size();
  if (delivery == Delivery::kBatch) {
    command.slot = static_cast<uint8_t>(data_->slots().free_slot());
    if (uses_mailbox_) command.flags |= Command::kMailbox;
    lock_step_ = {command.op, view, command.slot, table_.size()};
  } else {
    // Their rows are disjoint, so all such commands share the slot that is always copied out.
    command.slot = shm::SlotLeases::kReserve;
    if (delivery == Delivery::kQueue) command.flags |= Command::kStream;
    table_.start(rows, delivery);
  }
}

void Deliveries::on_record(const Record& record) {
  if (!data_) throw shm::Corrupt("it sent a result before any was asked for");
  if (record.header.kind == RecordKind::kFinalObservation &&
      record.body.size() < data_->layout().final_offsets.back()) {
    throw shm::Corrupt("it sent a final observation that is too short");
  }
  table_.add_record(record);
}

void Deliveries::on_finished(const Pending& pending, uint32_t count) {
  if (pending.delivery != Delivery::kBatch) {
    for (uint32_t i = 0; i < count; ++i) {
      table_.finish(pending.row(pending.command.skip + i), pending.delivery);
    }
    return;
  }
  lock_step_.unfinished -= count;
  if (uses_mailbox_) {
    std::memcpy(data_->slots().slot(lock_step_.slot), supervisor_.workers().link(0).mailbox(),
                sizeof(shm::Mailbox));
  }
}

void Deliveries::on_lost(const Pending& pending) {
  for (uint32_t i = pending.command.skip; i < pending.command.count; ++i) {
    table_.forget_records(pending.row(i));
  }
}

Batch Deliveries::deliver(BatchPointer batch, bool lock_step) {
  try {
    data_->segment().check();
  } catch (const shm::Corrupt& corrupt) {
    supervisor_.break_pool({ErrorCode::kCorrupt,
                            std::string("a worker has damaged shared memory: ") + corrupt.what()});
  }
  table_.deliver(*batch, lock_step);
  ++(batch->leased_slot != shm::SlotLeases::kReserve ? leased_ : copied_);
  return Batch(std::move(batch));
}

Batch Deliveries::wait_lock_step(Timeout timeout) {
  const os::Time deadline = deadline_after(timeout);
  const auto wait = [&] {
    const auto done = [&] { return lock_step_.unfinished == 0; };
    if (supervisor_.workers().wait(done, deadline, Wake::kOnAll)) return;
    supervisor_.throw_timeout(name_of(lock_step_.op), *timeout);
  };
  BatchPointer batch = data_->new_batch();  // Done while the workers are busy, this delays nothing.
  lock_step_.interrupted = true;            // It stays so only if the wait throws.
  lock_step_.op == Op::kStep ? latency_.measure(wait) : wait();
  data_->take_slot(lock_step_.slot, *batch);
  lock_step_ = {};
  return deliver(std::move(batch), true);
}

Batch Deliveries::wait_rows(std::span<const uint32_t> rows) {
  size_t next = 0;
  const auto done = [&] {
    while (next < rows.size() && !table_.in_flight(rows[next])) ++next;
    return next == rows.size();
  };
  if (!done()) {
    latency_.measure([&] { supervisor_.workers().wait(done, os::Time::max(), Wake::kOnAny); });
  }
  return deliver(data_->gather(rows), false);
}

Batch Deliveries::wait_any(size_t least, size_t most, Timeout timeout) {
  require(least <= most && most > 0, "max_envs must be at least 1, and at least min_envs");
  if (least > table_.queued()) {
    throw Error(ErrorCode::kNotPending, "a wait for " + std::to_string(least) +
                                            " envs could never end: " +
                                            std::to_string(table_.queued()) + " have been sent");
  }
  const os::Time deadline = deadline_after(timeout);
  const auto done = [&] { return table_.ready() >= least || table_.has_failure(); };
  latency_.measure([&] { supervisor_.workers().wait(done, deadline, Wake::kOnAny); });
  table_.take_ready(most, taken_rows_);
  return deliver(data_->gather(taken_rows_), false);
}

void Deliveries::drain(const std::function<void(const Batch&)>& drop) {
  if (lock_step_.op != Op::kIdle) drop(wait_lock_step(std::nullopt));
  while (table_.queued() > 0) drop(wait_any(table_.queued(), table_.size(), std::nullopt));
  for (uint32_t row = 0; table_.busy_rows() > 0; ++row) {
    if (table_.held(row)) drop(wait_rows({&row, 1}));
  }
}

void Deliveries::add_stats(Stats& stats) const {
  stats.steps = steps_;
  stats.leased_batches = leased_;
  stats.copied_batches = copied_;
  stats.wait_time = latency_.total_seconds();
  stats.latency_p50 = latency_.percentile_seconds(0.5);
  stats.latency_p99 = latency_.percentile_seconds(0.99);
  stats.latency_p999 = latency_.percentile_seconds(0.999);
}

}  // namespace ringstep::internal
