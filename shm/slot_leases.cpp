#include "shm/slot_leases.hpp"

#include "shm/os/fork.hpp"

namespace ringstep::shm {

uint32_t SlotLeases::free_slot() const {
  for (uint32_t index = kReserve + 1; index < slots_; ++index) {
    if (!states_[index].leased.load(std::memory_order_acquire)) return index;
  }
  return kReserve;
}

void SlotLeases::lease(uint32_t index) {
  states_[index].forks_before = os::forks_made();
  states_[index].leased.store(true, std::memory_order_relaxed);
}

void SlotLeases::release(uint32_t index) {
  if (states_[index].forks_before != os::forks_made()) return;
  // Pairs with the acquire in free_slot: the holder's last access comes before the next write.
  states_[index].leased.store(false, std::memory_order_release);
}

}  // namespace ringstep::shm
