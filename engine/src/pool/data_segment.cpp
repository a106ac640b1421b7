#include "pool/data_segment.hpp"

#include <cstring>
#include <numeric>

#include "shm/channel.hpp"
#include "shm/os/machine.hpp"

namespace ringstep::internal {
namespace {

constexpr size_t kRingBytes = size_t{1} << 30;

std::string mebibytes(size_t bytes) { return std::to_string(bytes >> 20) + " MiB"; }

void make_copy_room(BatchData& data, size_t bytes) {
  if (bytes > data.copy_capacity || !data.copy) {
    data.copy.reset();
    data.copy = std::make_unique_for_overwrite<std::byte[]>(bytes + shm::kLine);
    data.copy_capacity = bytes;
  }
  data.base = line_aligned(data.copy.get());
}

}  // namespace

void BatchData::add_records(uint32_t row, std::string_view records) {
  while (const std::optional<Record> record = take_record(records)) add_record(row, *record);
}

void BatchData::add_record(uint32_t row, const Record& record) {
  // A final observation is read in place.
  if (record_bytes.size() % 8 != 0) record_bytes.resize(round_up(record_bytes.size(), 8));
  places.push_back({row, record.header.kind, record_bytes.size(), record.body.size()});
  record_bytes.append(record.body);
  failed = failed || record.header.kind == RecordKind::kFailure;
}

std::optional<std::string_view> BatchData::find(uint32_t row, RecordKind kind) const {
  for (const RecordPlace& place : std::ranges::equal_range(places, row, {}, &RecordPlace::row)) {
    if (place.kind == kind) return text(place);
  }
  return std::nullopt;
}

EnvErrors BatchData::errors() const {
  std::vector<EnvError> all;
  for (const RecordPlace& place : places) {
    if (place.kind != RecordKind::kFailure) continue;
    // It may have failed again in a replacement for its worker.
    if (!all.empty() && all.back().env_index() == env_ids[place.row]) continue;
    all.push_back(decode_failure(env_ids[place.row], text(place)));
  }
  return EnvErrors(all);
}

Batch BatchData::survivors() const {
  std::vector<uint32_t> rows;
  for (uint32_t row = 0; row < env_ids.size(); ++row) {
    if (!find(row, RecordKind::kFailure)) rows.push_back(row);
  }
  BatchPointer data = owner->new_batch();
  data->own_layout.arrange(owner->spec(), static_cast<uint32_t>(rows.size()));
  data->layout = &data->own_layout;
  make_copy_room(*data, data->own_layout.bytes);
  data->own_ids.clear();
  for (uint32_t to = 0; to < rows.size(); ++to) {
    const uint32_t row = rows[to];
    data->own_ids.push_back(env_ids[row]);
    for (size_t i = 0; i < layout->fields.size(); ++i) {
      const Field& from = layout->fields[i];
      std::memcpy(data->own_layout.fields[i].row(data->base, to), from.row(base, row),
                  from.row_bytes);
    }
    for (const RecordPlace& place : std::ranges::equal_range(places, row, {}, &RecordPlace::row)) {
      data->add_record(to, {{.kind = place.kind}, text(place)});
    }
  }
  data->env_ids = data->own_ids;
  return Batch(std::move(data));
}

void Recycle::operator()(BatchData* data) const noexcept {
  const std::shared_ptr<DataSegment> owner = std::move(data->owner);
  if (data->leased_slot != shm::SlotLeases::kReserve) owner->slots_.release(data->leased_slot);
  data->leased_slot = shm::SlotLeases::kReserve;
  data->rollout.reset();
  data->places.clear();
  shm::recycle(data->record_bytes);
  data->failed = false;
  for (std::atomic<BatchData*>& spare : owner->spares_) {
    BatchData* none = nullptr;
    // Pairs with the acquire in DataSegment::new_batch.
    if (spare.compare_exchange_strong(none, data, std::memory_order_release)) return;
  }
  delete data;
}

std::shared_ptr<DataSegment> DataSegment::create(Spec spec, uint32_t size, const os::Handle& file) {
  DataLayout layout(spec, size);
  // With a single slot every batch is a copy, so that takes room for two.
  const uint64_t room = os::memory_headroom();
  if (layout.bytes(2) > room) {
    throw Error(ErrorCode::kResource,
                std::to_string(size) + " envs need " + mebibytes(layout.bytes(2)) +
                    " for their actions and results (" + mebibytes(layout.slot.bytes) +
                    " a batch), and " + mebibytes(room) +
                    " are free; use fewer envs or smaller observations");
  }
  const auto slots = static_cast<uint32_t>(
      std::clamp<uint64_t>(std::min<uint64_t>(kRingBytes, room / 2) / layout.slot.bytes, 1,
                           shm::SlotLeases::kMostSlots));
  shm::Segment segment = shm::Segment::create(file, layout.bytes(slots));
  return std::make_shared<DataSegment>(std::move(spec), size, std::move(layout), std::move(segment),
                                       slots);
}

DataSegment::DataSegment(Spec spec, uint32_t size, DataLayout layout, shm::Segment segment,
                         uint32_t slots)
    : spec_(std::move(spec)),
      layout_(std::move(layout)),
      slots_(std::move(segment), layout_.first_slot, layout_.slot.bytes, slots),
      all_ids_(size) {
  std::iota(all_ids_.begin(), all_ids_.end(), 0U);
}

DataSegment::~DataSegment() {
  for (std::atomic<BatchData*>& spare : spares_) delete spare.load(std::memory_order_acquire);
}

BatchPointer DataSegment::new_batch() {
  BatchData* data = nullptr;
  for (size_t i = 0; data == nullptr && i < spares_.size(); ++i) {
    data = spares_[i].exchange(nullptr, std::memory_order_acquire);
  }
  if (data == nullptr) data = new BatchData;
  data->owner = shared_from_this();
  return BatchPointer(data);
}

void DataSegment::take_slot(uint32_t slot, bool may_lease, BatchData& data) {
  data.layout = &layout_.slot;
  data.env_ids = all_ids_;
  if (slot == shm::SlotLeases::kReserve || !may_lease) {
    make_copy_room(data, layout_.slot.bytes);
    std::memcpy(data.base, slots_.slot(slot), layout_.slot.bytes);
  } else {
    slots_.lease(slot);
    data.leased_slot = slot;
    data.base = slots_.slot(slot);
  }
}

BatchPointer DataSegment::gather(const Rows& rows) {
  BatchPointer data = new_batch();
  data->own_ids.resize(rows.size());
  data->env_ids = data->own_ids;
  data->own_layout.arrange(spec_, static_cast<uint32_t>(rows.size()));
  data->layout = &data->own_layout;
  make_copy_room(*data, data->own_layout.bytes);
  std::byte* reserve = slots_.slot(shm::SlotLeases::kReserve);
  rows.for_each_run([&](size_t position, Range run) {
    std::copy_n(&all_ids_[run.first], run.count, &data->own_ids[position]);
    for (size_t i = 0; i < layout_.slot.fields.size(); ++i) {
      const Field& from = layout_.slot.fields[i];
      std::memcpy(data->own_layout.fields[i].row(data->base, position),
                  from.row(reserve, run.first), run.count * from.row_bytes);
    }
  });
  return data;
}

void DataSegment::scatter(const BatchData& data) {
  std::byte* reserve = slots_.slot(shm::SlotLeases::kReserve);
  for (size_t i = 0; i < layout_.slot.fields.size(); ++i) {
    const Field& to = layout_.slot.fields[i];
    for (size_t row = 0; row < data.env_ids.size(); ++row) {
      std::memcpy(to.row(reserve, data.env_ids[row]), data.layout->fields[i].row(data.base, row),
                  to.row_bytes);
    }
  }
}

}  // namespace ringstep::internal
