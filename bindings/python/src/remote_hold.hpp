#pragma once

#include <memory>
#include <utility>

#include "pool/pool_core.hpp"

namespace ringstep::python {

/// What a pool has in common with its Remotes, which may outlive it. The interpreter lock guards
/// it.
struct RemoteCount {
  internal::PoolCore* core = nullptr;
  size_t held = 0;
};

/// Keeps a Remote's object alive in its worker, and releases it when the Remote dies. This is C++
/// because Python would ignore a Ctrl-C that struck inside a `__del__`.
class RemoteHold {
 public:
  RemoteHold(std::shared_ptr<RemoteCount> count, uint64_t id) : count_(std::move(count)), id_(id) {}
  RemoteHold(RemoteHold&&) = default;

  /// Called once the batch is handed over. Before that the batch may be read again, so it still
  /// owns the object.
  void begin() {
    if (!std::exchange(begun_, true)) ++count_->held;
  }

  ~RemoteHold() {
    if (!begun_) return;
    --count_->held;
    // The low half of an id is the first env of its worker.
    if (count_->core != nullptr) count_->core->release_remote(static_cast<uint32_t>(id_), id_);
  }

 private:
  std::shared_ptr<RemoteCount> count_;
  uint64_t id_;
  bool begun_ = false;
};

}  // namespace ringstep::python
