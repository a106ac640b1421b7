#pragma once

#include <memory>

#include "pool/pool_core.hpp"

namespace ringstep::python {

/// What a pool has in common with its Remotes, which may outlive it. The interpreter lock guards
/// it.
struct RemoteBook {
  internal::PoolCore* core = nullptr;
  size_t held = 0;
};

/// A Remote's hold on its object. It is no Python object with a `__del__`, in which Ctrl-C would be
/// lost.
class RemoteHold {
 public:
  RemoteHold(std::shared_ptr<RemoteBook> book, uint64_t id) : book_(std::move(book)), id_(id) {}
  RemoteHold(RemoteHold&&) = default;

  /// Until its batch is handed over, that batch may be read again, and so has the object itself.
  void begin() {
    begun_ = true;
    ++book_->held;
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
