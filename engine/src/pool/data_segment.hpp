// The memory behind a Batch.
#pragma once

#include <atomic>

#include "ringstep/engine/batch.hpp"
#include "protocol/data_layout.hpp"
#include "protocol/command.hpp"
#include "shm/slot_leases.hpp"

namespace ringstep::internal {

class Results;

struct BatchData {
  struct Note {
    uint32_t row;
    RecordKind kind;
    size_t offset;
    size_t bytes;
  };

  /// Adds a row's records. Rows must come in order.
  void add_notes(uint32_t row, std::string_view records);
  std::string_view text(const Note& note) const { return {&note_text[note.offset], note.bytes}; }
  /// A row's record of this kind, if it has one.
  std::optional<std::string_view> find(uint32_t row, RecordKind kind) const;
  /// Throws EnvError for the first row that failed.
  void throw_if_failed() const;

  std::shared_ptr<Results> owner;
  uint32_t leased_slot = shm::SlotRing::kReserve;
  std::byte* base = nullptr;
  const SlotLayout* layout = nullptr;
  std::span<const uint32_t> env_ids;
  std::vector<Note> notes;
  std::string note_text;
  bool failed = false;

  // For a copied batch.
  SlotLayout own_layout;
  std::vector<uint32_t> own_ids;
  std::unique_ptr<std::byte[]> copy;
  size_t copy_capacity = 0;
};

/// A pool's data segment, which makes batches and lives as long as the last of them.
class Results : public std::enable_shared_from_this<Results> {
 public:
  /// Sizes `file` for as many slots as are useful and fit. Throws Error (kResource).
  static std::shared_ptr<Results> create(Spec spec, uint32_t size, const shm::Descriptor& file);
  Results(Spec spec, uint32_t size, DataLayout layout, shm::Segment segment, uint32_t slots);
  ~Results();

  const Spec& spec() const { return spec_; }
  const DataLayout& layout() const { return layout_; }
  const shm::SlotRing& ring() const { return ring_; }

  BatchPointer blank();
  /// Gives a blank batch all rows of a slot: leased, or copied if it is the reserve.
  void take_slot(uint32_t slot, BatchData& data);
  /// A copy of some rows of the reserve slot.
  BatchPointer gather(std::span<const uint32_t> rows);

 private:
  friend Recycle;

  Spec spec_;
  DataLayout layout_;
  shm::SlotRing ring_;
  std::vector<uint32_t> all_ids_;
  /// Used ones, with their buffers, so that a step allocates nothing.
  std::array<std::atomic<BatchData*>, shm::SlotRing::kMostSlots> spares_{};
};

}  // namespace ringstep::internal
