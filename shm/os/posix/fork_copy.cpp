// The parent makes the copy just before it forks. If the child made it, the parent could have
// changed the memory by then.
#include "shm/os/fork_copy.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <tuple>
#include <utility>

namespace ringstep::os {
namespace {

size_t page_bytes() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

std::span<std::byte> whole_pages(std::span<std::byte> memory) {
  const size_t page = page_bytes();
  const size_t before = reinterpret_cast<uintptr_t>(memory.data()) % page;
  return {memory.data() - before, (before + memory.size() + page - 1) / page * page};
}

/// Null if it is refused. With a `place`, the pages replace those that are there.
std::byte* private_pages(size_t bytes, std::byte* place = nullptr) {
  const int flags = MAP_PRIVATE | MAP_ANON | (place != nullptr ? MAP_FIXED : 0);
  void* start = mmap(place, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
  return start != MAP_FAILED ? static_cast<std::byte*>(start) : nullptr;
}

/// Puts private pages in the place of others, and unmaps them where they were.
bool move_pages(std::byte* from, std::span<std::byte> to) {
#ifdef MREMAP_FIXED
  if (mremap(from, to.size(), to.size(), MREMAP_MAYMOVE | MREMAP_FIXED, to.data()) != MAP_FAILED) {
    return true;
  }
#endif
  const bool placed = private_pages(to.size(), to.data()) != nullptr;
  if (placed) std::memcpy(to.data(), from, to.size());
  munmap(from, to.size());
  return placed;
}

}  // namespace

/// All of a process's, and what a fork does with them. The mutex is held during a fork.
struct ForkCopy::List {
  static inline constinit pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static inline constinit ForkCopy* first = nullptr;

  static void lock() { pthread_mutex_lock(&mutex); }
  static void unlock() { pthread_mutex_unlock(&mutex); }

  static bool update(ForkCopy& each) {
    const std::span<std::byte> pages = each.pages_;
    std::byte* copy = each.copy_.load(std::memory_order_relaxed);
    if (copy == nullptr) {
      copy = private_pages(pages.size());
      if (copy != nullptr) std::memcpy(copy, pages.data(), pages.size());
      each.copy_.store(copy, std::memory_order_relaxed);
      return copy != nullptr;
    }
    for (size_t at = 0, page = page_bytes(); at < pages.size(); at += page) {
      if (std::memcmp(copy + at, &pages[at], page) != 0) std::memcpy(copy + at, &pages[at], page);
    }
    return true;
  }

  static void before_fork() {
    lock();
    for (ForkCopy* each = first; each != nullptr; each = each->next_) {
      each->up_to_date_ = each->wanted_.load(std::memory_order_relaxed) && update(*each);
    }
  }

  static void in_child() {
    for (ForkCopy* each = first; each != nullptr; each = each->next_) {
      // From here on the pages are private, and the system copies them at a further fork.
      if (!each->wanted_.exchange(false, std::memory_order_relaxed)) continue;
      // It is out of date if another thread called begin() during the fork.
      const bool copied = each->up_to_date_ || update(*each);
      const std::span<std::byte> pages = each->pages_;
      if (!copied || !move_pages(each->copy_.exchange(nullptr, std::memory_order_relaxed), pages)) {
        mprotect(pages.data(), pages.size(), PROT_NONE);
      }
    }
    unlock();
  }

  static inline const int kRegistered = pthread_atfork(&before_fork, &unlock, &in_child);
};

ForkCopy::ForkCopy(std::span<std::byte> memory) noexcept : pages_(whole_pages(memory)) {
  std::ignore = List::kRegistered;
  List::lock();
  next_ = std::exchange(List::first, this);
  List::unlock();
}

ForkCopy::~ForkCopy() {
  List::lock();
  ForkCopy** link = &List::first;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
  List::unlock();
  end();
}

void ForkCopy::free_copy() {
  List::lock();
  std::byte* copy = copy_.exchange(nullptr, std::memory_order_relaxed);
  if (copy != nullptr) munmap(copy, pages_.size());
  List::unlock();
}

}  // namespace ringstep::os
