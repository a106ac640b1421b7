#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "shm/layout.hpp"
#include "shm/os/handle.hpp"

namespace ringstep::shm {

/// An empty file in memory. It has no name, so nothing remains of it after its last user, and it
/// cannot shrink under a mapping. Throws Refused.
Descriptor anonymous_file(const char* label);

/// Throws Corrupt unless `memory` starts with this version's header and has the size it states.
void check_header(std::span<const std::byte> memory);

/// A mapping of a whole anonymous file. It does not need the descriptor to stay open.
class Segment {
 public:
  /// Gives an empty file `bytes` of real memory and a header. Throws Refused.
  static Segment create(const Descriptor& file, size_t bytes);
  /// Maps what another process created. Throws Refused or Corrupt.
  static Segment open(const Descriptor& file);

  std::byte* data() const { return memory_.data(); }
  size_t size() const { return memory_.size(); }
  /// Throws Corrupt if the header was overwritten.
  void check() const { check_header(memory_); }
  /// Throws Corrupt unless the segment has a control block's size.
  Control& control() const;

 private:
  Segment(const Descriptor& file, size_t bytes);

  std::shared_ptr<void> mapping_;
  std::span<std::byte> memory_;
};

}  // namespace ringstep::shm
