#include "shm/regions.hpp"

#include <algorithm>

#include "shm/layout.hpp"
#include "shm/os/fork.hpp"

namespace ringstep::shm {
namespace {

/// A larger region goes back to the system as soon as its lease ends.
constexpr size_t kLargestKept = size_t{512} << 20;
constexpr size_t kMostMaps = 8;

size_t in_whole_units(size_t bytes) {
  return (bytes + os::kMappingUnit - 1) / os::kMappingUnit * os::kMappingUnit;
}

}  // namespace

struct Regions::Region {
  enum class State : uint8_t { kFree, kTaken, kSpent };

  Region(const os::Handle& file, Extent place)
      : extent(place), memory(os::map(file, place.bytes, place.offset)) {}
  Region(const Region&) = delete;
  ~Region() {
    if (is(State::kFree) && generation == os::process_generation()) deallocate();
  }

  void deallocate() const { os::deallocate({memory.get(), extent.bytes}); }
  /// Pairs with the release in ~Lease: the holder's last access comes before the next write.
  bool is(State expected) const { return state.load(std::memory_order_acquire) == expected; }

  Extent extent;
  std::shared_ptr<std::byte> memory;
  uint32_t generation = os::process_generation();
  std::atomic<State> state{State::kFree};
};

Regions::Lease::Lease(std::shared_ptr<Region> region) : region_(std::move(region)) {
  region_->state.store(Region::State::kTaken, std::memory_order_relaxed);
}

Regions::Lease::~Lease() {
  for_forks_.reset();
  if (region_->generation != os::process_generation()) return;
  const bool kept = region_->extent.bytes <= kLargestKept;
  if (!kept) region_->deallocate();
  // Pairs with the acquire in Region::is.
  region_->state.store(kept ? Region::State::kFree : Region::State::kSpent,
                       std::memory_order_release);
}

Extent Regions::Lease::extent() const { return region_->extent; }
std::byte* Regions::Lease::data() const { return region_->memory.get(); }

void Regions::Lease::lend() {
  if (!for_forks_) for_forks_.emplace(std::span(data(), extent().bytes)).begin();
}

std::shared_ptr<Regions::Region> Regions::find_free(size_t bytes) const {
  for (const std::shared_ptr<Region>& region : regions_) {
    // A small result must not keep a large region.
    const bool fits =
        region->extent.bytes >= bytes && region->extent.bytes / 2 <= in_whole_units(bytes);
    if (fits && region->is(Region::State::kFree)) return region;
  }
  return nullptr;
}

std::shared_ptr<Regions::Lease> Regions::take(const os::Handle& file, size_t bytes) {
  std::shared_ptr<Region> region = find_free(bytes);
  if (region) return std::make_shared<Lease>(std::move(region));

  // A lease that is just ending may destroy its region later, so each is emptied here, before its
  // place is used again.
  std::erase_if(regions_, [](const std::shared_ptr<Region>& each) {
    if (!each->is(Region::State::kFree) && !each->is(Region::State::kSpent)) return false;
    each->deallocate();
    each->state.store(Region::State::kSpent, std::memory_order_relaxed);
    return true;
  });
  Extent place{in_whole_units(start_), in_whole_units(bytes)};
  auto next = regions_.begin();
  for (; next != regions_.end() && (*next)->extent.offset < place.offset + place.bytes; ++next) {
    place.offset = (*next)->extent.offset + (*next)->extent.bytes;
  }
  region = std::make_shared<Region>(file, place);  // If the next line fails, this gives all back.
  os::allocate(file, place.bytes, place.offset);
  regions_.insert(next, region);
  return std::make_shared<Lease>(std::move(region));
}

size_t Regions::taken() const {
  return std::ranges::count_if(regions_,
                               [](auto& each) { return each->is(Region::State::kTaken); });
}

std::byte* RegionMaps::map(Extent extent) {
  for (const auto& [known, memory] : maps_) {
    if (known == extent) return memory.get();
  }
  const size_t size = os::size_of_file(file_);
  if (extent.offset > size || extent.bytes > size - extent.offset) throw Corrupt("no such region");
  // The owner has given up those that overlap this one.
  std::erase_if(maps_, [&](const auto& each) {
    const auto [offset, bytes] = each.first;
    return offset < extent.offset + extent.bytes && extent.offset < offset + bytes;
  });
  if (maps_.size() == kMostMaps) maps_.erase(maps_.begin());
  return maps_.emplace_back(extent, os::map(file_, extent.bytes, extent.offset)).second.get();
}

}  // namespace ringstep::shm
