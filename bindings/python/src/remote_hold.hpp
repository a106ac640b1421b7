#pragma once

#include <memory>
#include <utility>

#include "pool/pool_core.hpp"

namespace ringstep::python {

/// What a pool has in common with its Remotes, which may outlive it. The interpreter lock guards
/// it.
struct RemoteBook {
  internal::PoolCore* core = nullptr;
  size_t held = 0;
};

/// Keeps a Remote's object alive in its worker, and releases it when the Remote dies. This is C++
/// because Python would ignore a Ctrl-C that struck inside a `__del__`.
class RemoteHold {
 public:
  RemoteHold(std::shared_ptr<RemoteBook> book, uint64_t id) : book_(std::move(book)), id_(id) {}
  RemoteHold(RemoteHold&&) = default;

  /// Called once the batch is handed over. Before that the batch may be read again, so it still
  /// owns the object.
  void begin() {
    if (!std::exchange(begun_, true)) ++book_->held;
  }

  ~RemoteHold() {
    if (!begun_) return;
    --book_->held;
    // The low half of an id is the first env of its worker.
    if (book_->core != nullptr) book_->core->release_remote(static_cast<uint32_t>(id_), id_);
  }

 private:
  std::shared_ptr<RemoteBook> book_;
  uint64_t id_;
  bool begun_ = false;
};

}  // namespace ringstep::python
