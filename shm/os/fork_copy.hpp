#pragma once

#include <atomic>
#include <cstddef>
#include <span>

namespace ringstep::os {

/// Makes a part of a shared mapping act at a fork as private memory does. Between begin() and
/// end(), a forked child gets a copy of it, at the same address. The parent keeps the mapping.
///
/// The copy is of whole pages, so a child must not rely on sharing what lies just beside the part.
/// A child for which there was no memory cannot touch the part at all.
class ForkCopy {
 public:
  /// The mapping must outlive it.
  explicit ForkCopy(std::span<std::byte> memory) noexcept;
  ForkCopy(const ForkCopy&) = delete;
  ~ForkCopy();

  /// Unless the process forks between them, each of these is a single store.
  void begin() { wanted_.store(true, std::memory_order_relaxed); }
  void end() {
    wanted_.store(false, std::memory_order_relaxed);
    if (copy_.load(std::memory_order_relaxed) != nullptr) free_copy();
  }

 private:
  struct List;

  void free_copy();

  [[maybe_unused]] std::span<std::byte> pages_;
  std::atomic<bool> wanted_{false};
  /// Kept from one fork to the next, so that the children share the pages that have not changed.
  std::atomic<std::byte*> copy_{nullptr};
  [[maybe_unused]] bool up_to_date_ = false;  // during a fork
  [[maybe_unused]] ForkCopy* next_ = nullptr;
};

}  // namespace ringstep::os
