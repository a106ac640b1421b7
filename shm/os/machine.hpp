// What the machine lets this process use.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "shm/os/clock.hpp"

namespace ringstep::os {

/// The cores in a process's affinity mask; by default, the calling thread's.
std::vector<int> allowed_cores(int pid = 0);

/// The calling thread's cores; or, if an OpenMP runtime has bound it to one of its places, those
/// that it had before.
std::vector<int> unbound_cores();

/// Restricts the calling thread to `cores`, if the system lets it.
void restrict_to(const std::vector<int>& cores);

/// Asks for a time slice a little shorter than the default. From Linux 6.12 on, the calling thread
/// then need not wait, when it wakes, for a busy thread's slice to end. The threads and
/// programs that it starts get the default.
void prefer_short_slices();

/// The core that runs the calling thread; or -1, on a system that places all threads itself.
int current_core();

/// How long a thread has had a core, and how long it has been ready to run without one.
struct CoreTime {
  Duration ran{}, waited{};
};

/// That of the calling thread. Zeros if the system does not count it.
CoreTime core_time();

/// How many cores' worth of time the cgroup allows; infinity if it has no quota. `root` is put
/// before /proc and /sys.
double core_quota(const std::string& root = "");

/// How many threads can run at once: unbound_cores(), capped by the quota.
inline uint32_t usable_cores(const std::string& root = "") {
  const auto cores = static_cast<double>(unbound_cores().size());
  return static_cast<uint32_t>(std::max(std::min(cores, std::ceil(core_quota(root))), 1.0));
}

/// The cores of the process that launched this one and set `variable` for it. On Linux that is the
/// nearest ancestor that was started without the variable, and elsewhere the parent.
std::vector<int> launchers_cores(const std::string& variable);

/// Asks for huge pages behind a large buffer that is about to be filled, where the system has them.
/// Fresh small pages cost several times as much as filling them does.
void prefer_huge_pages(void* memory, size_t bytes);

/// Reserves room in a vector or string, on huge pages if it is large.
template <class Container>
void reserve_large(Container& container, size_t size) {
  if (size <= container.capacity()) return;
  container.reserve(size);
  prefer_huge_pages(container.data(), size * sizeof *container.data());
}

/// Bytes that can still be allocated: the least of the host's and each enclosing cgroup's.
uint64_t memory_headroom(const std::string& root = "");

}  // namespace ringstep::os
