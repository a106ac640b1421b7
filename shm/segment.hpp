#pragma once

#include <optional>
#include <span>

#include "shm/layout.hpp"
#include "shm/os/memory_file.hpp"

namespace ringstep::shm {

/// Throws Corrupt unless `memory` starts with this version's header and has the size it states.
void check_header(std::span<const std::byte> memory);

/// A mapping of a whole anonymous file, which begins with a Header. Copies share the mapping.
class Segment {
 public:
  Segment() = default;
  /// Gives an empty file `bytes` of real memory and a header. Throws os::Refused.
  static Segment create(const os::Handle& file, size_t bytes);
  /// Maps what another process created. Throws os::Refused or Corrupt.
  static Segment open(const os::Handle& file);

  std::byte* data() const { return memory_.get(); }
  size_t size() const { return size_; }
  /// For a segment that no forked child has any use for.
  void hide_from_forks() const { os::hide_from_forks({data(), size_}); }
  /// Throws Corrupt if the header was overwritten.
  void check() const { check_header({data(), size_}); }

  /// As one of the structs in layout.hpp. Throws Corrupt unless it has that size.
  template <class Layout>
  Layout& as() const {
    if (size_ != sizeof(Layout)) throw Corrupt("a segment has the wrong size");
    return *reinterpret_cast<Layout*>(data());
  }

 private:
  friend class LateSegment;

  Segment(std::shared_ptr<std::byte> memory, size_t bytes)
      : memory_(std::move(memory)), size_(bytes) {}

  std::shared_ptr<std::byte> memory_;
  size_t size_ = 0;
};

/// A segment that another process will create. An env may close the file's handle meanwhile.
class LateSegment {
 public:
  /// `file` must outlive it. Throws os::Refused.
  explicit LateSegment(const os::Handle& file) : file_(file), anchor_(file) {}
  /// As Segment::open, once it has been created. The file may go on after it; see Regions.
  Segment open();
  const os::Handle& file() const { return file_; }

 private:
  const os::Handle& file_;
  std::optional<os::FileAnchor> anchor_;
};

}  // namespace ringstep::shm
