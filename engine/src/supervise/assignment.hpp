#pragma once

#include <algorithm>

#include "transport/transport.hpp"

namespace ringstep::internal {

/// Which worker has which envs. Each node's envs are shared evenly among its workers, in order.
class Assignment {
 public:
  explicit Assignment(const std::vector<Node>& nodes) {
    for (const auto& [envs, workers, neighbours] : nodes) {
      for (uint64_t i = 0; i < workers.count; ++i) {
        firsts_.push_back(envs.first + static_cast<uint32_t>(i * envs.count / workers.count));
        node_envs_.push_back(envs);
      }
    }
    firsts_.push_back(nodes.back().envs.end());
  }

  uint32_t workers() const { return static_cast<uint32_t>(node_envs_.size()); }
  Range envs_of(uint32_t worker) const {
    return {firsts_[worker], firsts_[worker + 1] - firsts_[worker]};
  }
  /// The envs that share a data segment with this worker's.
  Range node_envs_of(uint32_t worker) const { return node_envs_[worker]; }
  uint32_t worker_of(uint32_t env) const {
    return static_cast<uint32_t>(std::ranges::upper_bound(firsts_, env) - firsts_.begin() - 1);
  }

 private:
  std::vector<uint32_t> firsts_;  // of each worker, and then the pool's size
  std::vector<Range> node_envs_;
};

}  // namespace ringstep::internal
