// Where everything lies in a pool's data segment: the header, the actions, then the slots. Both
// sides compute it from the spec, so neither trusts an offset that the other could have written.
#pragma once

#include <vector>

#include "ringstep/engine/spec.hpp"
#include "shm/layout.hpp"

namespace ringstep::internal {

/// An array with one row per env.
struct Field {
  size_t offset;
  size_t row_bytes;

  std::byte* row(std::byte* base, size_t index) const { return base + offset + index * row_bytes; }
};

/// One batch of results: each observation tensor, then the rewards and the two flags.
struct SlotLayout {
  std::vector<Field> fields;
  size_t bytes = 0;

  /// Throws Error (kResource) if the size overflows.
  void arrange(const Spec& spec, uint32_t rows);

  const Field& rewards() const { return fields[fields.size() - 3]; }
  const Field& terminated() const { return fields[fields.size() - 2]; }
  const Field& truncated() const { return fields[fields.size() - 1]; }
};

struct DataLayout {
  DataLayout(const Spec& spec, uint32_t rows);

  size_t bytes(uint32_t slots) const { return first_slot + slots * slot.bytes; }

  /// An env has one command outstanding at most, so one row of actions serves all slots. If the
  /// spec has uncast_actions, each element has room for the widest type.
  std::vector<Field> actions;
  size_t first_slot;
  SlotLayout slot;
  /// Where each tensor lies in a kFinalObservation record, and last, where its values begin.
  std::vector<size_t> final_offsets;
};

constexpr size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

/// Where to put a layout in private memory that has shm::kLine bytes to spare. On some processors
/// a large memcpy is three times slower unless its two ends are aligned alike.
inline std::byte* line_aligned(std::byte* memory) {
  const auto address = reinterpret_cast<uintptr_t>(memory);
  return memory + (round_up(address, shm::kLine) - address);
}

}  // namespace ringstep::internal
