#include "shm/slot_leases.hpp"

namespace ringstep::shm {

SlotLeases::SlotLeases(Segment segment, size_t offset, size_t slot_bytes, uint32_t slots)
    : segment_(std::move(segment)), offset_(offset), slot_bytes_(slot_bytes), slots_(slots) {
  for (uint32_t index = kReserve + 1; index < slots_; ++index) {
    states_[index].for_forks.emplace(std::span(slot(index), slot_bytes_));
  }
}

uint32_t SlotLeases::free_slot() const {
  for (uint32_t index = kReserve + 1; index < slots_; ++index) {
    if (!states_[index].leased.load(std::memory_order_acquire)) return index;
  }
  return kReserve;
}

void SlotLeases::lease(uint32_t index) {
  states_[index].for_forks->begin();
  states_[index].leased.store(true, std::memory_order_relaxed);
}

void SlotLeases::release(uint32_t index) {
  states_[index].for_forks->end();
  // Pairs with the acquire in free_slot: the holder's last access comes before the next write.
  states_[index].leased.store(false, std::memory_order_release);
}

}  // namespace ringstep::shm
