#pragma once

#include <cstdint>
#include <span>

namespace ringstep::internal {

/// The envs of a request: all of a pool's, or those in a borrowed list.
class Rows {
 public:
  static Rows all(uint32_t size) { return Rows(size); }
  Rows(std::span<const uint32_t> ids) : ids_(ids), size_(ids.size()), all_(false) {}

  bool is_all() const { return all_; }
  size_t size() const { return size_; }
  uint32_t operator[](size_t position) const {
    return all_ ? static_cast<uint32_t>(position) : ids_[position];
  }

 private:
  explicit Rows(uint32_t size) : size_(size), all_(true) {}

  std::span<const uint32_t> ids_;
  size_t size_;
  bool all_;
};

}  // namespace ringstep::internal
