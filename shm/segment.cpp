#include "shm/segment.hpp"

#include <algorithm>
#include <cstring>

namespace ringstep::shm {
namespace {

template <class T>
T read(std::span<const std::byte> memory, size_t offset) {
  T value;
  std::memcpy(&value, &memory[offset], sizeof value);
  return value;
}

}  // namespace

void check_header(std::span<const std::byte> memory) {
  if (memory.size() < sizeof(Header) || read<uint64_t>(memory, offsetof(Header, magic)) != kMagic) {
    throw Corrupt("a segment's header was overwritten");
  }
  const auto version = read<uint32_t>(memory, offsetof(Header, version));
  if (version != kLayoutVersion) {
    throw Corrupt("a segment has layout version " + std::to_string(version) + ", not " +
                  std::to_string(kLayoutVersion) + ": build both sides with the same ringstep");
  }
  if (read<uint64_t>(memory, offsetof(Header, bytes)) != memory.size()) {
    throw Corrupt("a segment's header states a wrong size");
  }
}

Segment Segment::create(const os::Handle& file, size_t bytes) {
  os::allocate(file, bytes);
  Segment segment(os::map(file, bytes), bytes);
  new (segment.data()) Header{kMagic, kLayoutVersion, 0, bytes};
  return segment;
}

Segment Segment::open(const os::Handle& file) {
  const size_t bytes = os::size_of_file(file);
  Segment segment(os::map(file, bytes), bytes);
  segment.check();
  return segment;
}

Segment LateSegment::open() {
  std::optional<os::FileAnchor> anchor = std::exchange(anchor_, std::nullopt);
  const bool intact = file_.intact();
  const size_t most = intact ? os::size_of_file(file_) : SIZE_MAX;
  if (!anchor || most < sizeof(Header)) return Segment::open(file_);
  const std::shared_ptr<std::byte> head = intact ? os::map(file_, sizeof(Header)) : nullptr;
  const std::span header(intact ? head.get() : anchor->start(), sizeof(Header));
  const size_t bytes =
      std::clamp<size_t>(read<uint64_t>(header, offsetof(Header, bytes)), sizeof(Header), most);
  Segment segment(intact ? os::map(file_, bytes) : anchor->map(bytes), bytes);
  segment.check();
  return segment;
}

}  // namespace ringstep::shm
