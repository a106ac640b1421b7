#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "protocol/range.hpp"
#include "ringstep/engine/error.hpp"

namespace ringstep::internal {

/// The envs of a request: all of a pool's, or those in a borrowed list, which must not change.
class Rows {
 public:
  static Rows all(uint32_t size) { return Rows(size); }
  Rows(std::span<const uint32_t> ids)
      : ids_(ids), size_(ids.size()), first_run_(run_at(0)), all_(false) {}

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

  /// Calls `visit(position, envs)` for each run of consecutive envs. Lists mostly have a few long
  /// runs, so what works a run at a time costs next to nothing for each env.
  template <class Visit>
  void for_each_run(Visit&& visit) const {
    size_t position = 0;
    for (uint32_t count = first_run_; count != 0; position += count, count = run_at(position)) {
      visit(position, Range{(*this)[position], count});
    }
  }

  /// Throws Error (kInvalidArgument) for an env that a pool of this size lacks.
  void require_within(uint32_t pool_size) const {
    for_each_run([&](size_t /*position*/, Range run) {
      if (uint64_t{run.first} + run.count <= pool_size) return;
      throw Error(ErrorCode::kInvalidArgument, "there is no env " +
                                                   std::to_string(std::max(run.first, pool_size)) +
                                                   "; the pool has " + std::to_string(pool_size));
    });
  }

 private:
  explicit Rows(uint32_t size) : size_(size), first_run_(size), all_(true) {}

  /// The length of the run that starts there, or 0 at the end.
  uint32_t run_at(size_t position) const {
    size_t end = position;
    while (end < ids_.size() && ids_[end] == ids_[position] + (end - position)) ++end;
    return static_cast<uint32_t>(end - position);
  }

  std::span<const uint32_t> ids_;
  size_t size_;
  uint32_t first_run_;
  bool all_;
};

}  // namespace ringstep::internal
