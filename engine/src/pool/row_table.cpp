#include "pool/row_table.hpp"

#include <numeric>

#include "shm/channel.hpp"

namespace ringstep::internal {
namespace {

[[noreturn]] void refuse(ErrorCode code, uint32_t row, const std::string& why) {
  throw Error(code, "env " + std::to_string(row) + why, row);
}

/// Whether all of these items are `value`. It has no early exit, and so it vectorizes.
template <class T>
bool all_are(const std::vector<T>& items, Range range, T value) {
  uint8_t others = 0;
  for (const T item : std::span(items).subspan(range.first, range.count)) {
    others |= static_cast<uint8_t>(item != value);
  }
  return others == 0;
}

uint64_t mark_of(uint32_t row) { return uint64_t{1} << (row % 64); }

}  // namespace

RowTable::RowTable(uint32_t size) : drivers_(size, kNobody), phases_(size, Phase::kIdle) {
  // So that finish() needs no memory.
  ready_.reserve(size);
  failed_.reserve(size);
}

void RowTable::set_phase(Range rows, Phase phase) {
  if (rows.count == 1) {
    phases_[rows.first] = phase;  // Spares a list in no order a call of memset for each env.
  } else {
    std::fill_n(&phases_[rows.first], rows.count, phase);
  }
}

void RowTable::require_idle(const Rows& rows) {
  if (rows.is_all() && busy_ == 0) return;
  rows.require_within(size());
  size_t stop = rows.size();  // the position of the first run that is not idle
  rows.for_each_run([&](size_t position, Range run) {
    if (stop != rows.size()) return;
    if (all_are(phases_, run, Phase::kIdle)) return set_phase(run, Phase::kListed);
    stop = position;
  });
  size_t bad = stop;
  while (bad < rows.size() && phases_[rows[bad]] == Phase::kIdle) ++bad;
  const bool repeated = bad < rows.size() && phases_[rows[bad]] == Phase::kListed;
  rows.for_each_run([&](size_t position, Range run) {
    if (position < stop) set_phase(run, Phase::kIdle);
  });
  if (repeated) refuse(ErrorCode::kInvalidArgument, rows[bad], " is listed twice");
  if (bad < rows.size()) {
    refuse(ErrorCode::kPending, rows[bad],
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
  rows.for_each_run([&](size_t /*position*/, Range run) {
    if (all_are(drivers_, run, view)) return;
    for (uint32_t row = run.first; row < run.end(); ++row) require_driver(row, view);
  });
  if (rows.is_all()) common_driver_ = view;
}

void RowTable::set_driver(const Rows& rows, uint32_t view) {
  if (common_driver_ == view && view != kNobody) return;
  rows.for_each_run(
      [&](size_t /*position*/, Range run) { std::fill_n(&drivers_[run.first], run.count, view); });
  common_driver_ = rows.is_all() ? view : kNobody;
}

void RowTable::start(const Rows& rows, Delivery delivery) {
  const bool queued = delivery == Delivery::kQueue;
  rows.for_each_run([&](size_t /*position*/, Range run) {
    set_phase(run, queued ? Phase::kQueueFlight : Phase::kHeldFlight);
  });
  busy_ += rows.size();
  queued_ += queued ? rows.size() : 0;
}

void RowTable::add_ready(Range rows) {
  ready_rows_ += rows.count;
  if (!ready_.empty() && ready_[ready_.size() - 1].end() == rows.first) {
    ready_[ready_.size() - 1].count += rows.count;
  } else {
    ready_.push() = rows;
  }
}

void RowTable::drop_ready(uint32_t count) {
  ready_rows_ -= count;
  for (; count != 0 && count >= ready_[0].count; ready_.pop()) count -= ready_[0].count;
  if (count != 0) ready_[0] = {ready_[0].first + count, ready_[0].count - count};
}

void RowTable::finish(Range rows, Delivery delivery) {
  set_phase(rows, delivery == Delivery::kQueue ? Phase::kQueueDone : Phase::kHeldDone);
  if (delivery != Delivery::kQueue) return;
  const uint32_t driver = drivers_[rows.first];
  if (driver != kNobody && all_are(drivers_, rows, driver)) return add_ready(rows);
  for (uint32_t row = rows.first; row < rows.end(); ++row) {
    if (drivers_[row] == kNobody) {
      failed_.push() = row;
    } else {
      add_ready({row, 1});
    }
  }
}

void RowTable::list_ready(size_t most, std::vector<uint32_t>& rows) const {
  if (has_failure()) return rows.assign(1, failed_[0]);
  rows.resize(std::min(most, ready_rows_));
  for (size_t i = 0, listed = 0; listed < rows.size(); ++i) {
    const size_t count = std::min<size_t>(ready_[i].count, rows.size() - listed);
    std::iota(rows.data() + listed, rows.data() + listed + count, ready_[i].first);
    listed += count;
  }
}

std::string& RowTable::take_buffer(uint32_t row) {
  buffer_of_[row] = free_.back();
  free_.pop_back();
  marks_[row / 64] |= mark_of(row);
  return buffers_[buffer_of_[row]];
}

void RowTable::add_record(const Record& record) {
  const uint32_t row = record.header.row;
  const bool is_first = !has_records(row);
  if (is_first && free_.empty()) {
    buffer_of_.resize(size());
    marks_.resize(size() / 64 + 1);
    free_.reserve(size());
    buffers_.emplace_back();
    free_.push_back(static_cast<uint32_t>(buffers_.size() - 1));
  }
  std::string& records = buffers_[is_first ? free_.back() : buffer_of_[row]];
  shm::make_room(records, sizeof record.header + record.body.size());
  if (record.header.kind == RecordKind::kFailure) set_driver(row, kNobody);
  if (is_first) take_buffer(row);
  records.append(bytes_of(record.header)).append(record.body);
}

template <class Visit>
void RowTable::for_each_with_records(Range rows, Visit&& visit) const {
  for (uint32_t first = rows.first; has_records() && first < rows.end(); first = (first | 63) + 1) {
    for (uint64_t bits = marks_[first / 64] >> (first % 64); bits != 0; bits &= bits - 1) {
      const uint32_t row = first + std::countr_zero(bits);
      if (row >= rows.end()) return;
      visit(row);
    }
  }
}

void RowTable::forget_records(uint32_t row) {
  if (!has_records(row)) return;
  shm::recycle(buffers_[buffer_of_[row]]);
  marks_[row / 64] &= ~mark_of(row);
  free_.push_back(buffer_of_[row]);
}

void RowTable::forget_records(Range rows) {
  for_each_with_records(rows, [&](uint32_t row) { forget_records(row); });
}

void RowTable::copy_records(const Rows& rows, BatchData& batch) const {
  if (!has_records()) return;
  rows.for_each_run([&](size_t position, Range run) {
    for_each_with_records(run, [&](uint32_t row) {
      batch.add_records(static_cast<uint32_t>(position) + (row - run.first), records(row));
    });
  });
}

void RowTable::retire(const Rows& rows) noexcept {
  if (rows.size() != 0 && phases_[rows[0]] == Phase::kQueueDone) {
    if (has_failure() && failed_[0] == rows[0]) {
      failed_.pop();
    } else {
      drop_ready(static_cast<uint32_t>(rows.size()));
    }
    queued_ -= rows.size();
  }
  rows.for_each_run([&](size_t /*position*/, Range run) {
    set_phase(run, Phase::kIdle);
    forget_records(run);
  });
  busy_ -= rows.size();
}

std::vector<RowTable::Aside> RowTable::ready_except(std::span<const uint8_t> mask) const {
  std::vector<Aside> rows;
  for (size_t i = 0; i < ready_.size(); ++i) {
    for (uint32_t row = ready_[i].first; row < ready_[i].end(); ++row) {
      if (mask[row] == 0) rows.push_back({row, std::string(records(row))});
    }
  }
  return rows;
}

void RowTable::put_back(Aside& aside) noexcept {
  start(std::span<const uint32_t>(&aside.row, 1), Delivery::kQueue);
  phases_[aside.row] = Phase::kQueueDone;
  add_ready({aside.row, 1});
  if (!aside.records.empty()) take_buffer(aside.row).swap(aside.records);
}

void RowTable::retire_all() noexcept {
  if (has_records()) {
    // Backwards, so that the next rows with records take the buffers from the first on.
    free_.resize(buffers_.size());
    std::iota(free_.rbegin(), free_.rend(), 0U);
    std::ranges::for_each(buffers_, shm::recycle);
    std::ranges::fill(marks_, 0);
  }
  if (busy_ == 0) return;
  std::ranges::fill(phases_, Phase::kIdle);
  while (!ready_.empty()) ready_.pop();
  while (!failed_.empty()) failed_.pop();
  busy_ = queued_ = ready_rows_ = 0;
}

}  // namespace ringstep::internal
