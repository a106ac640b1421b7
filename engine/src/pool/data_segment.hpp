// The memory behind a Batch.
#pragma once

#include <atomic>

#include "protocol/data_layout.hpp"
#include "protocol/env_errors.hpp"
#include "protocol/record.hpp"
#include "protocol/rows.hpp"
#include "ringstep/engine/batch.hpp"
#include "shm/slot_leases.hpp"

namespace ringstep::internal {

class DataSegment;

struct BatchData {
  /// Where one of a row's records lies in `record_bytes`.
  struct RecordPlace {
    uint32_t row;
    RecordKind kind;
    size_t offset;
    size_t bytes;
  };

  /// Adds a row's records. Rows must come in order.
  void add_records(uint32_t row, std::string_view records);
  void add_record(uint32_t row, const Record& record);
  std::string_view text(const RecordPlace& place) const {
    return {&record_bytes[place.offset], place.bytes};
  }
  /// A row's record of this kind, if it has one.
  std::optional<std::string_view> find(uint32_t row, RecordKind kind) const;
  /// Of the rows that have `failed`.
  EnvErrors errors() const;
  /// A copy of the other rows.
  Batch survivors() const;

  std::shared_ptr<DataSegment> owner;
  uint32_t leased_slot = shm::SlotLeases::kReserve;
  std::byte* base = nullptr;
  const SlotLayout* layout = nullptr;
  std::span<const uint32_t> env_ids;
  std::vector<RecordPlace> places;
  std::string record_bytes;
  bool failed = false;

  // For a copied batch.
  SlotLayout own_layout;
  std::vector<uint32_t> own_ids;
  std::unique_ptr<std::byte[]> copy;
  size_t copy_capacity = 0;
  std::shared_ptr<std::byte> rollout;  // for one step of a rollout: the memory that `base` is in
};

/// A pool's data segment, which makes batches and lives as long as the last of them.
class DataSegment : public std::enable_shared_from_this<DataSegment> {
 public:
  /// Sizes `file` for as many slots as are useful and fit. Throws Error (kResource).
  static std::shared_ptr<DataSegment> create(Spec spec, uint32_t size, const os::Handle& file);
  DataSegment(Spec spec, uint32_t size, DataLayout layout, shm::Segment segment, uint32_t slots);
  ~DataSegment();

  const Spec& spec() const { return spec_; }
  const DataLayout& layout() const { return layout_; }
  const shm::SlotLeases& slots() const { return slots_; }
  const shm::Segment& segment() const { return slots_.segment(); }

  std::span<const uint32_t> all_ids() const { return all_ids_; }

  BatchPointer new_batch();
  /// Gives a new batch all rows of a slot: leased if it may be, and else copied.
  void take_slot(uint32_t slot, bool may_lease, BatchData& data);
  /// A copy of some rows of the reserve slot.
  BatchPointer gather(const Rows& rows);
  /// Puts such a copy back.
  void scatter(const BatchData& data);

 private:
  friend Recycle;

  Spec spec_;
  DataLayout layout_;
  shm::SlotLeases slots_;
  std::vector<uint32_t> all_ids_;
  /// Used batches, with their buffers, so that a step allocates nothing.
  std::array<std::atomic<BatchData*>, shm::SlotLeases::kMostSlots> spares_{};
};

}  // namespace ringstep::internal
