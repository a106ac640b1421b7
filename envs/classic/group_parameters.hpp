#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "classic/table.hpp"

namespace ringstep::envs {

// The parameters of a group's envs: one copy while all agree, and one for each env otherwise.
class GroupParameters {
 public:
  GroupParameters(std::span<const double> slots, size_t envs, bool float32)
      : slots_(slots.size()), envs_(envs), float32_(float32), table_(0, 0, float32) {
    spread(slots, 1);
  }

  bool shared() const { return exact_.size() == slots_; }
  const Table& table() const { return table_; }

  std::span<const double> of(size_t env) const {
    return std::span(exact_).subspan(shared() ? 0 : env * slots_, slots_);
  }

  void set(size_t env, std::span<const double> slots) {
    if (std::equal(slots.begin(), slots.end(), of(env).begin())) return;
    if (envs_ == 1) return spread(slots, 1);
    if (shared()) spread(of(0), envs_);
    std::copy(slots.begin(), slots.end(), &exact_[env * slots_]);
    table_.column(env).fill(slots);
    changed_ = true;
  }

  // Setting a parameter on every env arrives one env at a time, and leaves them equal again.
  void share_if_equal() {
    if (!std::exchange(changed_, false)) return;
    if (std::equal(exact_.data() + slots_, exact_.data() + exact_.size(), exact_.data())) {
      spread(of(0), 1);
    }
  }

 private:
  void spread(std::span<const double> slots, size_t copies) {
    std::vector<double> exact(copies * slots_);
    for (size_t i = 0; i < copies; ++i) std::copy(slots.begin(), slots.end(), &exact[i * slots_]);
    Table table(slots_, copies, float32_);
    for (size_t i = 0; i < table.stride(); ++i) table.column(i).fill(slots);
    exact_ = std::move(exact);
    table_ = std::move(table);
  }

  size_t slots_;
  size_t envs_;
  bool float32_;
  bool changed_ = false;
  std::vector<double> exact_;  // as they were given, whatever the precision
  Table table_;
};

}  // namespace ringstep::envs
