// PoolCore's way out: hearing from workers, waiting, and handing results over.
#include "values/cast.hpp"
#include "pool/pool_core.hpp"

namespace ringstep::internal {

using Wake = Supervisor::Wake;

void PoolCore::on_record(uint32_t worker, const Record& record) {
  const RecordKind kind = record.header.kind;
  if (!results_) throw shm::Corrupt("it sent a result before any was asked for");
  if (kind == RecordKind::kCallFailure && record.header.serial == 0) {
    supervisor_->warn_soon(std::string("a setting could not be applied again after a restart: ") +
                           decode_failure(record.header.row, record.body).what());
  }
  if (kind == RecordKind::kReply || kind == RecordKind::kCallFailure) {
    return calls_.on_record(worker, record);
  }
  if (kind == RecordKind::kFinalObservation &&
      record.body.size() < results_->layout().final_offsets.back()) {
    throw shm::Corrupt("it sent a final observation that is too short");
  }
  rows_.add_record(record);
}

void PoolCore::on_finished(const Pending& pending, uint32_t count) {
  if (pending.delivery == Delivery::kBatch) {
    batch_.unfinished -= count;
    if (uses_mailbox_) {
      std::memcpy(results_->ring().slot(batch_.slot), &supervisor_->link(0).mailbox(),
                  sizeof(shm::Mailbox));
    }
  } else if (pending.delivery != Delivery::kNone) {
    for (uint32_t i = 0; i < count; ++i) {
      rows_.finish(pending.row(pending.command.skip + i), pending.delivery);
    }
  } else if (pending.command.op == Op::kCall) {
    calls_.on_finished(pending.command, count);
  }
}

void PoolCore::on_lost(uint32_t worker, const Pending& pending, const Error* crash) {
  if (pending.command.op == Op::kCall) return calls_.on_lost(worker, pending.command, crash);
  if (pending.delivery == Delivery::kNone) return;
  for (uint32_t i = pending.command.skip; i < pending.command.count; ++i) {
    rows_.forget_records(pending.row(i));
  }
}

void PoolCore::time_out(const char* what, Timeout timeout) {
  std::string text;
  std::optional<uint32_t> env;
  for (uint32_t index = 0; index < supervisor_->links() && text.empty(); ++index) {
    const Link& link = supervisor_->link(index);
    if (link.idle()) continue;
    if (link.activity().row != Activity::kEveryRow) env = link.activity().row;
    text = (env ? "env " + std::to_string(*env) : name_envs(link)) + ": ";
  }
  throw Error(ErrorCode::kTimeout,
              text + what + " has not finished after " + format_number(timeout->count()) +
                  " s; it is still pending",
              env);
}

Batch PoolCore::deliver(BatchPointer data, bool lock_step) {
  try {
    results_->ring().segment().check();
  } catch (const shm::Corrupt& corrupt) {
    supervisor_->break_down({ErrorCode::kCorrupt,
                             std::string("a worker has damaged shared memory: ") + corrupt.what()});
  }
  rows_.deliver(*data, lock_step);
  ++(data->leased_slot != shm::SlotRing::kReserve ? counts_.leased_batches
                                                  : counts_.copied_batches);
  return Batch(std::move(data));
}

Batch PoolCore::wait_batch(const Turn&, Viewer viewer, Timeout timeout) {
  if (pending(viewer) == Op::kIdle) {
    throw Error(ErrorCode::kNotPending, "there is no step or reset to wait for");
  }
  const shm::Time deadline = deadline_after(timeout);
  const auto wait = [&] {
    if (supervisor_->wait([&] { return batch_.unfinished == 0; }, deadline, Wake::kOnAll)) return;
    time_out(name_of(batch_.op), timeout);
  };
  BatchPointer data = results_->blank();  // Before the wait, this costs no time.
  batch_.interrupted = true;              // unless the wait returns
  batch_.op == Op::kStep ? latency_.measure(wait) : wait();
  results_->take_slot(batch_.slot, *data);
  batch_ = {};
  return deliver(std::move(data), true);
}

Batch PoolCore::wait_rows(const Turn&, std::span<const uint32_t> rows, Timeout timeout) {
  rows_.require_valid(rows);
  if (!std::ranges::all_of(rows, [&](uint32_t row) { return held(row); })) {
    throw Error(ErrorCode::kNotPending, "there is no step or reset to wait for");
  }
  const shm::Time deadline = deadline_after(timeout);
  size_t next = 0;
  const auto done = [&] {
    while (next < rows.size() && finished(rows[next])) ++next;
    return next == rows.size();
  };
  if (!done()) {
    latency_.measure([&] {
      if (!supervisor_->wait(done, deadline, Wake::kOnAny)) time_out("the step", timeout);
    });
  }
  return deliver(results_->gather(rows), false);
}

Batch PoolCore::receive(const Turn&, size_t least, size_t most, Timeout timeout) {
  if (least > most || most == 0) {
    throw Error(ErrorCode::kInvalidArgument, "max_envs must be at least 1, and at least min_envs");
  }
  if (least > rows_.queued()) {
    throw Error(ErrorCode::kNotPending,
                "a wait for " + std::to_string(least) +
                    " envs could never end: " + std::to_string(rows_.queued()) + " have been sent");
  }
  const shm::Time deadline = deadline_after(timeout);
  latency_.measure([&] {
    supervisor_->wait([&] { return rows_.ready() >= least || rows_.has_failure(); }, deadline,
                      Wake::kOnAny);
  });
  rows_.take_ready(most, taken_rows_);
  return deliver(results_->gather(taken_rows_), false);
}

std::vector<Batch> PoolCore::drain(const Turn& turn) {
  std::vector<Batch> dropped;
  if (batch_.op != Op::kIdle) dropped.push_back(wait_batch(turn, {batch_.viewer}, std::nullopt));
  while (rows_.queued() > 0) dropped.push_back(receive(turn, rows_.queued(), size_, std::nullopt));
  for (uint32_t row = 0; rows_.busy_rows() > 0; ++row) {
    if (held(row)) dropped.push_back(wait_rows(turn, {&row, 1}, std::nullopt));
  }
  return dropped;
}

void PoolCore::wait_until(const Turn&, const std::function<bool()>& done,
                          const shm::Bell& doorbell) {
  supervisor_->wait(done, shm::Time::max(), Wake::kOnAny, &doorbell);
}

std::vector<CallTable::Reply> PoolCore::wait_call(const Turn&, Timeout timeout) {
  if (!calls_.started()) throw Error(ErrorCode::kNotPending, "there is no call to wait for");
  if (!supervisor_->wait([&] { return calls_.finished(); }, deadline_after(timeout),
                         Wake::kOnAny)) {
    time_out("the call", timeout);
  }
  return calls_.take();
}

}  // namespace ringstep::internal
