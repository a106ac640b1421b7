#include "pool/deliveries.hpp"

#include <cstring>

#include "pool/pending_error.hpp"
#include "supervise/on_exit.hpp"

namespace ringstep::internal {

void Deliveries::open(std::shared_ptr<DataSegment> data) {
  data_ = std::move(data);
  rollouts_.open(data_);
  const auto& links = supervisor_.workers().links();
  uses_mailbox_ = links.size() == 1 && links[0]->mailbox() != nullptr &&
                  data_->layout().slot.truncated().offset + table_.size() <= sizeof(shm::Mailbox);
}

void Deliveries::require_idle(const Rows& rows) {
  if (lock_step_.op != Op::kIdle) {
    throw PendingError(lock_step_.op,
                       std::string("a ") + name_of(lock_step_.op) + " is still pending: " +
                           (lock_step_.op == Op::kRestore ? "restore again" : "wait for it") +
                           ", or reset");
  }
  table_.require_idle(rows);
}

void Deliveries::require_no_steps() {
  if (lock_step_.op == Op::kStep || lock_step_.op == Op::kRollout) {
    require_idle(Rows::all(table_.size()));
  }
}

void Deliveries::address(Command& command, Delivery delivery) const {
  if (delivery == Delivery::kBatch) {
    command.slot = static_cast<uint8_t>(data_->slots().free_slot());
    if (uses_mailbox_) command.flags |= Command::kMailbox;
  } else {
    // Their rows are disjoint, so all such commands share the slot that is always copied out.
    command.slot = shm::SlotLeases::kReserve;
    if (delivery == Delivery::kQueue) command.flags |= Command::kStream;
  }
}

void Deliveries::expect(const Command& command, uint32_t view, const Rows& rows,
                        Delivery delivery) noexcept {
  if (command.op == Op::kStep) steps_ += rows.size();
  if (delivery == Delivery::kBatch) {
    lock_step_ = {command.op, view, command.slot, table_.size()};
  } else {
    table_.start(rows, delivery);
  }
}

void Deliveries::expect_rollout(std::shared_ptr<RolloutData> rollout, uint32_t view) noexcept {
  steps_ += uint64_t{rollout->steps} * table_.size();
  lock_step_ = {Op::kRollout, view, shm::SlotLeases::kReserve,
                (rollout->steps + 1) * supervisor_.assignment().workers()};
  rollouts_.begin(std::move(rollout));
}

void Deliveries::on_record(uint32_t worker, const Record& record) {
  if (!data_) throw shm::Corrupt("it sent a result before any was asked for");
  if (record.header.kind == RecordKind::kFinalObservation &&
      record.body.size() < data_->layout().final_offsets.back()) {
    throw shm::Corrupt("it sent a final observation that is too short");
  }
  if (rollouts_.under_way()) return rollouts_.on_record(worker, record);
  const uint32_t row = record.header.row;
  if (record.header.kind == RecordKind::kFailure && table_.driver(row) != RowTable::kNobody) {
    // The row is not delivered, so nobody will read what the env had reported before it failed.
    releases_.add_all_in(table_.records(row));
    table_.forget_records(row);
  }
  table_.add_record(record);
}

void Deliveries::on_finished(const Pending& pending, uint32_t count) {
  if (pending.delivery != Delivery::kBatch) {
    const auto finish = [&](Range run) { table_.finish(run, pending.delivery); };
    return for_each_run(pending.command, pending.payload, count, finish);
  }
  lock_step_.unfinished -= count;
  if (pending.command.has(Command::kMailbox)) {
    std::memcpy(data_->slots().slot(lock_step_.slot), supervisor_.workers().link(0).mailbox(),
                sizeof(shm::Mailbox));
  }
}

void Deliveries::on_lost(uint32_t worker, const Pending& pending) {
  if (pending.command.op == Op::kRollout) return rollouts_.on_lost(worker, pending);
  for (uint32_t i = pending.command.skip; i < pending.command.count; ++i) {
    // An env's failure that has come is still told. It is what has taken the row from its driver.
    if (table_.driver(pending.row(i)) != RowTable::kNobody) table_.forget_records(pending.row(i));
  }
}

void Deliveries::check_segment() {
  try {
    data_->segment().check();
  } catch (const shm::Corrupt& corrupt) {
    supervisor_.break_pool({ErrorCode::kCorrupt,
                            std::string("a worker has damaged shared memory: ") + corrupt.what()});
  }
}

Batch Deliveries::batch_of(const Rows& rows, BatchPointer batch) {
  check_segment();
  table_.copy_records(rows, *batch);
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
  lock_step_.interrupted = true;
  BatchPointer batch = data_->new_batch();  // Done while the workers are busy, this delays nothing.
  lock_step_.op == Op::kStep && !lock_step_.shown ? latency_.measure(wait) : wait();
  // The arrays of an earlier attempt may still hold the slot's lease.
  data_->take_slot(lock_step_.slot, !std::exchange(lock_step_.shown, true), *batch);
  return batch_of(Rows::all(table_.size()), std::move(batch));
}

std::shared_ptr<const RolloutData> Deliveries::wait_rollout(Timeout timeout) {
  const os::Time deadline = deadline_after(timeout);
  const auto done = [&] { return lock_step_.unfinished == 0; };
  lock_step_.interrupted = true;
  // Workers keep reporting progress, for which a caller that spins would never give up its core.
  WorkerSet& workers = supervisor_.workers();
  const os::Time spin_end = os::Clock::now() + std::chrono::milliseconds(1);
  if (!workers.wait(done, std::min(deadline, spin_end), Wake::kOnAll) &&
      !workers.wait(done, deadline, Wake::kOnAll, false)) {
    supervisor_.throw_timeout("the rollout", *timeout);
  }
  check_segment();
  if (rollouts_.halted()) {
    drop_all();
    throw Error(ErrorCode::kNotPending, "a reset or a restore has dropped the rollout");
  }
  std::shared_ptr<const RolloutData> rollout = rollouts_.result();
  lock_step_.shown = true;
  return rollout;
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
  const Rows listed(rows);
  return batch_of(listed, data_->gather(listed));
}

Batch Deliveries::wait_any(size_t least, size_t most, Timeout timeout) {
  require(least <= most && most > 0, "max_envs must be at least 1, and at least min_envs");
  if (least > table_.queued()) {
    throw Error(ErrorCode::kNotPending, "a wait for " + std::to_string(least) +
                                            " envs could never end: " +
                                            std::to_string(table_.queued()) + " have been sent");
  }
  const os::Time deadline = deadline_after(timeout);
  WorkerSet& workers = supervisor_.workers();
  const auto done = [&] {
    if (table_.ready() >= least || table_.has_failure()) return true;
    workers.wake_after(least - table_.ready());
    return false;
  };
  const OnExit wake_at_every_row([&] { workers.wake_after(0); });
  latency_.measure([&] { workers.wait(done, deadline, Wake::kOnAny); });
  table_.list_ready(most, ready_rows_);
  const Rows listed(ready_rows_);
  return batch_of(listed, data_->gather(listed));
}

void Deliveries::wait_for_all() {
  mark_interrupted();
  uint32_t next = table_.busy_rows() == 0 ? table_.size() : 0;
  const auto done = [&] {
    while (next < table_.size() && !table_.in_flight(next)) ++next;
    return next == table_.size() && lock_step_.unfinished == 0;
  };
  if (done()) return;
  supervisor_.workers().wait(done, os::Time::max(), Wake::kOnAny, !rollouts_.under_way());
}

void Deliveries::retire_lock_step(bool unread) {
  end_lock_step(unread);
  if (aside_.empty()) return;
  data_->scatter(*aside_rows_);
  for (RowTable::Aside& row : aside_) table_.put_back(row);
  aside_.clear();
  aside_rows_.reset();
}

void Deliveries::retire_rows(std::span<const uint32_t> rows, bool unread) {
  for (size_t i = 0; unread && i < rows.size(); ++i) {
    releases_.add_all_in(table_.records(rows[i]));
  }
  table_.retire(Rows(rows));
}

void Deliveries::retire_ready_rows(bool unread) {
  retire_rows(ready_rows_, unread);
  ready_rows_.clear();
}

void Deliveries::end_lock_step(bool unread) {
  for (uint32_t row = 0; unread && table_.has_records() && row < table_.size(); ++row) {
    releases_.add_all_in(table_.records(row));
  }
  if (unread) ready_rows_.clear();
  if (rollouts_.under_way()) rollouts_.retire(unread);
  lock_step_ = {};
  table_.retire_all();
}

void Deliveries::drop_all() {
  if (!aside_.empty()) retire_lock_step(true);  // It is a restore that was interrupted.
  end_lock_step(true);
}

void Deliveries::drop_only(std::span<const uint8_t> mask) {
  if (!aside_.empty()) retire_lock_step(true);  // It is a restore that was interrupted.
  std::vector<RowTable::Aside> aside = table_.ready_except(mask);
  std::vector<uint32_t> rows(aside.size());
  std::ranges::transform(aside, rows.begin(), &RowTable::Aside::row);
  if (!rows.empty()) aside_rows_ = data_->gather(Rows(rows));
  for (const uint32_t row : rows) table_.forget_records(row);
  end_lock_step(true);
  aside_ = std::move(aside);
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
