#include "pool/row_table.hpp"

#include "shm/channel.hpp"

namespace ringstep::internal {
namespace {

[[noreturn]] void refuse(ErrorCode code, uint32_t row, const std::string& why) {
  throw Error(code, "env " + std::to_string(row) + why, row);
}

}  // namespace

RowTable::RowTable(uint32_t size) : drivers_(size, kNobody), phases_(size, Phase::kIdle) {
  // So that finish() needs no memory.
  ready_.reserve(size);
  failed_.reserve(size);
}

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

void RowTable::list_ready(size_t most, std::vector<uint32_t>& rows) const {
  const Fifo<uint32_t>& source = has_failure() ? failed_ : ready_;
  rows.resize(has_failure() ? 1 : std::min(most, source.size()));
  for (size_t i = 0; i < rows.size(); ++i) rows[i] = source[i];
}

void RowTable::add_record(const Record& record) {
  const uint32_t row = record.header.row;
  records_.resize(phases_.size());
  shm::make_room(records_[row], sizeof record.header + record.body.size());
  if (record.header.kind == RecordKind::kFailure) set_driver(row, kNobody);
  if (records_[row].empty()) ++rows_with_records_;
  records_[row].append(bytes_of(record.header)).append(record.body);
}

void RowTable::forget_records(uint32_t row) {
  if (rows_with_records_ == 0 || records_[row].empty()) return;
  shm::recycle(records_[row]);
  --rows_with_records_;
}

void RowTable::copy_records(BatchData& batch) const {
  for (uint32_t i = 0; rows_with_records_ > 0 && i < batch.env_ids.size(); ++i) {
    batch.add_records(i, records_[batch.env_ids[i]]);
  }
}

void RowTable::retire(std::span<const uint32_t> rows) noexcept {
  for (const uint32_t row : rows) {
    if (phases_[row] == Phase::kQueueDone) {
      (has_failure() && failed_[0] == row ? failed_ : ready_).pop();
      --queued_;
    }
    phases_[row] = Phase::kIdle;
    forget_records(row);
  }
  busy_ -= rows.size();
}

std::vector<RowTable::Aside> RowTable::ready_except(std::span<const uint8_t> mask) const {
  std::vector<Aside> rows;
  for (size_t i = 0; i < ready_.size(); ++i) {
    if (mask[ready_[i]] == 0) rows.push_back({ready_[i], std::string(records(ready_[i]))});
  }
  return rows;
}

void RowTable::put_back(Aside& aside) noexcept {
  start(std::span<const uint32_t>(&aside.row, 1), Delivery::kQueue);
  phases_[aside.row] = Phase::kQueueDone;
  ready_.push() = aside.row;
  if (aside.records.empty()) return;
  records_[aside.row].swap(aside.records);
  ++rows_with_records_;
}

void RowTable::retire_all() noexcept {
  for (uint32_t row = 0; rows_with_records_ > 0; ++row) forget_records(row);
  if (busy_ == 0) return;
  std::ranges::fill(phases_, Phase::kIdle);
  while (!ready_.empty()) ready_.pop();
  while (!failed_.empty()) failed_.pop();
  busy_ = queued_ = 0;
}

}  // namespace ringstep::internal
