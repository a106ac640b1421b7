#pragma once

#include "shm/layout.hpp"
#include "shm/os/futex.hpp"

namespace ringstep::shm {

/// Lets one thread sleep until others have news for it, at no system call while it is awake. A
/// ring carries no data: it only tells the sleeper to look again.
///
/// A waker stores its news, and the sleeper stores `sleeping`. Each then fences, and loads what the
/// other stored. The fences are totally ordered, so at least one of the two sees the other's store.
class Bell {
 public:
  static constexpr uint32_t kAnyone = ~0U;

  /// A bell that other processes ring, or sleep on, needs a `line`. It must outlive the bell.
  explicit Bell(BellWords& words, const os::WakeLine* line = nullptr)
      : words_(&words), line_(line) {}

  /// A waker calls this after it has stored its news. One that gives its number does not wake a
  /// sleeper who awaits another.
  void ring(uint32_t waker = kAnyone) const {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    const uint32_t sleeping = words_->sleeping.load(std::memory_order_relaxed);
    if (sleeping == 0 || sleeping == words_->rung.load(std::memory_order_relaxed)) return;
    const uint32_t awaited = words_->awaited.load(std::memory_order_relaxed);
    if (waker != kAnyone && awaited != kAnyone && waker != awaited) return;
    // Changing the word stops a sleeper that has not yet entered the kernel. We add, and do not
    // store `sleeping`: our copy may be from an earlier sleep, and would undo another waker's ring.
    words_->rung.fetch_add(1, std::memory_order_relaxed);
    os::futex_wake(words_->rung, line_);
  }

  /// Unless `ready()`, sleeps until the `awaited` waker rings, for at most `limit`.
  template <class Ready>
  void sleep(os::Duration limit, Ready&& ready, uint32_t awaited = kAnyone) const {
    const uint32_t rung = words_->rung.load(std::memory_order_relaxed);
    words_->awaited.store(awaited, std::memory_order_relaxed);
    words_->sleeping.store(rung + 1 == 0 ? 1 : rung + 1, std::memory_order_relaxed);
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (!ready()) os::futex_wait(words_->rung, rung, limit, line_);
    words_->sleeping.store(0, std::memory_order_relaxed);
  }

  /// Whether the sleeper is asleep just now, and awaits one particular waker.
  bool awaits_one() const {
    return words_->sleeping.load(std::memory_order_relaxed) != 0 &&
           words_->awaited.load(std::memory_order_relaxed) != kAnyone;
  }

 private:
  BellWords* words_;
  const os::WakeLine* line_;
};

}  // namespace ringstep::shm
