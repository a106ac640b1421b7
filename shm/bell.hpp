#pragma once

#include "shm/os/futex.hpp"
#include "shm/layout.hpp"

namespace ringstep::shm {

/// Lets one side sleep until the other has news, at no system call while it is awake.
///
/// Each side stores (its news; its nap), fences, and then loads what the other stores. The two
/// fences are totally ordered, so either the waker sees the nap or the sleeper sees the news.
class Bell {
 public:
  explicit Bell(BellWords& words) : words_(&words) {}

  /// The waker calls this after it has stored its news.
  void ring() const {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    const uint32_t nap = words_->nap.load(std::memory_order_relaxed);
    if (nap == 0 || nap == words_->rung.load(std::memory_order_relaxed)) return;
    // The changed word stops a sleeper that has not yet entered the kernel. It only counts up:
    // one of several wakers may have seen an old nap, and storing that would undo another's ring.
    words_->rung.fetch_add(1, std::memory_order_relaxed);
    futex_wake(words_->rung);
  }

  /// Sleeps until one of `bells` rings, unless `ready()`, for at most `limit`. `waits` is scratch
  /// space with one item for each bell.
  template <class Ready>
  static void sleep(std::span<const Bell> bells, std::span<FutexWait> waits, Duration limit,
                    Ready&& ready) {
    for (size_t i = 0; i < bells.size(); ++i) {
      BellWords& words = *bells[i].words_;
      const uint32_t rung = words.rung.load(std::memory_order_relaxed);
      waits[i] = {&words.rung, rung};
      words.nap.store(rung + 1 == 0 ? 1 : rung + 1, std::memory_order_relaxed);
    }
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (!ready()) futex_wait(waits.first(bells.size()), limit);
    for (const Bell& bell : bells) bell.words_->nap.store(0, std::memory_order_relaxed);
  }

  template <class Ready>
  void sleep(Duration limit, Ready&& ready) const {
    FutexWait wait{};
    sleep({this, 1}, {&wait, 1}, limit, ready);
  }

 private:
  BellWords* words_;
};

}  // namespace ringstep::shm
