// The step barrier. Each worker counts the units of work that it has finished, in a word of its
// own, and the barrier is passed when every count has caught up with what the caller asked. There
// is no shared counter, so a worker that dies leaves nothing half-updated.
#pragma once

#include <utility>

#include "shm/bell.hpp"
#include "shm/layout.hpp"

namespace ringstep::shm {

/// The worker's side.
class Arrival {
 public:
  Arrival(Control& control, Bell caller_bell)
      : finished_(&control.finished),
        wanted_(&control.wanted),
        bell_(caller_bell),
        worker_(control.worker) {}

  /// Publishes `units` more, and all that was written for them.
  void arrive(uint32_t units) {
    arrive_quietly(units);
    bell_.ring(worker_);
  }

  /// The same in the middle of a command: it wakes no caller that waits for more units than these.
  void arrive_midway(uint32_t units) {
    arrive_quietly(units);
    // As in Bell: either we see what a sleeper has stored in `wanted`, or it sees these units.
    std::atomic_thread_fence(std::memory_order_seq_cst);
    const uint32_t wanted = wanted_->load(std::memory_order_relaxed);
    if (wanted == 0 || static_cast<int32_t>(count_ - wanted) >= 0) bell_.ring(worker_);
  }

  /// The same, for progress that is no reason to wake the caller.
  void arrive_quietly(uint32_t units) {
    count_ += units;
    finished_->store(count_, std::memory_order_release);  // Pairs with Barrier::collect.
  }

 private:
  Word* finished_;
  const Word* wanted_;
  Bell bell_;
  uint32_t worker_;
  uint32_t count_ = kFirstCount;
};

/// The caller's side, for one worker.
class Barrier {
 public:
  explicit Barrier(Control& control) : finished_(&control.finished), wanted_(&control.wanted) {}

  void expect(uint32_t units) { outstanding_ += units; }
  bool passed() const { return outstanding_ == 0; }
  bool has_news() const { return finished_->load(std::memory_order_relaxed) != seen_; }

  /// Asks not to be woken in the middle of a command until so many more units are finished.
  void want(uint32_t units) {
    const uint32_t wanted = units <= 1 ? 0 : seen_ + units;
    // A store takes the cache line from the worker, so make none that is not needed.
    if (std::exchange(last_wanted_, wanted) != wanted)
      wanted_->store(wanted, std::memory_order_relaxed);
  }

  /// The units finished since the last call. Throws Corrupt if they were never asked for.
  uint32_t collect() {
    const uint32_t units = finished_->load(std::memory_order_acquire) - seen_;
    if (units > outstanding_) throw Corrupt("its progress counter is out of range");
    seen_ += units;
    outstanding_ -= units;
    return units;
  }

 private:
  const Word* finished_;
  Word* wanted_;
  uint32_t last_wanted_ = 0;
  uint32_t seen_ = kFirstCount;
  uint32_t outstanding_ = 0;
};

}  // namespace ringstep::shm
