#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ringstep/engine/error.hpp"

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
  std::vector<uint32_t> to_list() const {
    std::vector<uint32_t> list(size_);
    for (size_t i = 0; i < size_; ++i) list[i] = (*this)[i];
    return list;
  }

  /// Throws Error (kInvalidArgument) for an env that a pool of this size lacks.
  void require_within(uint32_t pool_size) const {
    for (const uint32_t env : ids_) {
      if (env < pool_size) continue;
      throw Error(ErrorCode::kInvalidArgument, "there is no env " + std::to_string(env) +
                                                   "; the pool has " + std::to_string(pool_size));
    }
  }

 private:
  explicit Rows(uint32_t size) : size_(size), all_(true) {}

  std::span<const uint32_t> ids_;
  size_t size_;
  bool all_;
};

}  // namespace ringstep::internal
