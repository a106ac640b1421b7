#include "pool/row_table.hpp"

#include "shm/channel.hpp"

namespace ringstep::internal {
namespace {

[[noreturn]] void refuse(ErrorCode code, uint32_t row, const std::string& why) {
  throw Error(code, "env " + std::to_string(row) + why, row);
}

}  // namespace

void RowTable::require_idle(const Rows& rows) {
  if (rows.is_all() && busy_ == 0) return;
  rows.require_within(size());
  size_t count = 0;
  for (; count < rows.size() && phases_[rows[count]] == Phase::kIdle; ++count) {
    phases_[rows[count]] = Phase::kListed;
  }
  const bool repeated = count < rows.size() && phases_[rows[count]] == Phase::kListed;
  for (size_t i = 0; i < count; ++i) phases_[rows[i]] = Phase::kIdle;
  if (repeated) refuse(ErrorCode::kInvalidArgument, rows[count], " is listed twice");
  if (count < rows.size()) {
    refuse(ErrorCode::kPending, rows[count],
           " has a result that was not taken yet: receive it, or reset");
  }
}

void RowTable::require_driver(uint32_t row, uint32_t view) const {
  if (drivers_[row] == view) return;
  refuse(ErrorCode::kNeedsReset, row,
         drivers_[row] == kNobody ? " needs a reset: it is not in an episode"
                                  : " needs a reset: another view of the pool drove it last");
}

void RowTable::require_driver(const Rows& rows, uint32_t view) {
  if (common_driver_ == view) return;
  for (size_t i = 0; i < rows.size(); ++i) require_driver(rows[i], view);
  if (rows.is_all()) common_driver_ = view;
}

void RowTable::start(const Rows& rows, Delivery delivery) {
  const bool queued = delivery == Delivery::kQueue;
  for (size_t i = 0; i < rows.size(); ++i) {
    phases_[rows[i]] = queued ? Phase::kQueueFlight : Phase::kHeldFlight;
  }
  busy_ += rows.size();
  queued_ += queued ? rows.size() : 0;
}

void RowTable::finish(uint32_t row, Delivery delivery) {
  phases_[row] = delivery == Delivery::kQueue ? Phase::kQueueDone : Phase::kHeldDone;
  if (delivery == Delivery::kQueue) (drivers_[row] == kNobody ? failed_ : ready_).push() = row;
}

void RowTable::take_ready(size_t most, std::vector<uint32_t>& rows) {
  rows.clear();
  Fifo<uint32_t>& source = has_failure() ? failed_ : ready_;
  for (most = has_failure() ? 1 : most; rows.size() < most && !source.empty(); source.pop()) {
    rows.push_back(source[0]);
  }
  queued_ -= rows.size();
}

void RowTable::add_record(const Record& record) {
  const uint32_t row = record.header.row;
  if (record.header.kind == RecordKind::kFailure) set_driver(row, kNobody);
  records_.resize(phases_.size());
  if (records_[row].empty()) ++rows_with_records_;
  records_[row].append(bytes_of(record.header)).append(record.body);
}

void RowTable::forget_records(uint32_t row) {
  if (rows_with_records_ == 0 || records_[row].empty()) return;
  shm::recycle(records_[row]);
  --rows_with_records_;
}

void RowTable::deliver(BatchData& batch, bool lock_step) {
  for (uint32_t i = 0; rows_with_records_ > 0 && i < batch.env_ids.size(); ++i) {
    const uint32_t row = batch.env_ids[i];
    if (records_[row].empty()) continue;
    batch.add_records(i, records_[row]);
    forget_records(row);
  }
  if (lock_step) return;
  for (const uint32_t row : batch.env_ids) phases_[row] = Phase::kIdle;
  busy_ -= batch.env_ids.size();
}

}  // namespace ringstep::internal
