#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "shm/os/fork_copy.hpp"
#include "shm/segment.hpp"

namespace ringstep::shm {

/// The slots that workers write results into, and the caller's private record of which are lent
/// out. A leased slot is not written again until it is released.
class SlotLeases {
 public:
  static constexpr uint32_t kMostSlots = 6;
  /// This slot is never leased, so there is always one to write. Its rows are copied out.
  static constexpr uint32_t kReserve = 0;

  SlotLeases(Segment segment, size_t offset, size_t slot_bytes, uint32_t slots);

  const Segment& segment() const { return segment_; }
  std::byte* slot(uint32_t index) const { return segment_.data() + offset_ + index * slot_bytes_; }

  /// The lowest slot that can be leased, as it is the likeliest to be cached; or else kReserve.
  uint32_t free_slot() const;
  /// A child that is forked during the lease gets its own copy of the slot.
  void lease(uint32_t index);
  /// Any thread may release.
  void release(uint32_t index);

 private:
  struct State {
    std::atomic<bool> leased{false};
    std::optional<os::ForkCopy> for_forks;
  };

  Segment segment_;
  size_t offset_;
  size_t slot_bytes_;
  uint32_t slots_;
  std::array<State, kMostSlots> states_;
};

}  // namespace ringstep::shm
