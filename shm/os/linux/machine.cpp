#include "shm/os/machine.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <memory>
#include <optional>

namespace ringstep::os {
namespace {

/// The cgroup directories, of version 1 or 2, whose limits on `controller` bind this process.
std::vector<std::string> cgroups(const std::string& root, const std::string& controller) {
  std::vector<std::string> directories;
  std::ifstream file(root + "/proc/self/cgroup");
  std::string id;
  std::string names;
  std::string path;
  while (std::getline(file, id, ':') && std::getline(file, names, ':') &&
         std::getline(file, path)) {
    if (!names.empty() && ("," + names + ",").find("," + controller + ",") == std::string::npos) {
      continue;
    }
    const std::string mount = root + "/sys/fs/cgroup/" + (names.empty() ? "" : controller);
    for (; path.starts_with('/'); path.resize(path.rfind('/'))) directories.push_back(mount + path);
    directories.push_back(mount);
  }
  return directories;
}

/// The number after the word `key`, or the first one. Nothing for "max", -1 or a missing file.
std::optional<uint64_t> read_number(const std::string& path, const std::string& key = "") {
  std::ifstream file(path);
  for (std::string word; word != key && file >> word;) {
  }
  int64_t number = -1;
  if (!(file >> number) || number < 0) return std::nullopt;
  return number;
}

bool was_started_with(pid_t pid, const std::string& variable) {
  std::ifstream file("/proc/" + std::to_string(pid) + "/environ");
  for (std::string entry; std::getline(file, entry, '\0');) {
    if (entry.starts_with(variable + '=')) return true;
  }
  return false;
}

}  // namespace

std::vector<int> allowed_cores(int pid) {
  // The kernel refuses a mask that is too short for its cores, and one cpu_set_t has 1,024 bits.
  std::vector<cpu_set_t> mask(1);
  while (sched_getaffinity(pid, mask.size() * sizeof mask[0], mask.data()) != 0) {
    if (errno != EINVAL || mask.size() >= 1024) return {};
    mask.resize(mask.size() * 2);
  }
  std::vector<int> cores;
  for (size_t core = 0; core < mask.size() * CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core % CPU_SETSIZE, &mask[core / CPU_SETSIZE])) {
      cores.push_back(static_cast<int>(core));
    }
  }
  return cores;
}

void restrict_to(const std::vector<int>& cores) {
  if (cores.empty()) return;
  std::vector<cpu_set_t> mask(std::ranges::max(cores) / CPU_SETSIZE + 1);
  for (const int core : cores) CPU_SET(core % CPU_SETSIZE, &mask[core / CPU_SETSIZE]);
  sched_setaffinity(0, mask.size() * sizeof mask[0], mask.data());
}

void prefer_short_slices() {
  // struct sched_attr, which older C libraries lack.
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice_ns, deadline, period;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  if (attributes.slice_ns == 0) return;  // This kernel has no slices to choose.
  // The user has chosen a policy, or a priority that the flag below would take from children.
  if (attributes.policy != SCHED_OTHER || attributes.nice < 0) return;
  constexpr uint64_t kResetOnFork = 1;
  attributes.flags |= kResetOnFork;
  attributes.slice_ns = 1'000'000;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void prefer_huge_pages(void* memory, size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  if (bytes < 2 * kHugePage || std::align(kHugePage, kHugePage, memory, bytes) == nullptr) return;
  madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);  // It is only a hint.
}

int current_core() { return sched_getcpu(); }

CoreTime core_time() {
  // A worker calls this between steps, so it does without a stream, which would allocate.
  std::array<char, 64> text{};
  const int file = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  const bool counted = read(file, text.data(), text.size() - 1) > 0;
  close(file);
  if (!counted) return {};
  char* rest = nullptr;
  const std::chrono::nanoseconds ran(std::strtoll(text.data(), &rest, 10));
  return {ran, std::chrono::nanoseconds(std::strtoll(rest, nullptr, 10))};
}

double core_quota(const std::string& root) {
  double cores = HUGE_VAL;
  for (const std::string& group : cgroups(root, "cpu")) {
    auto quota = read_number(group + "/cpu.max");
    auto period = quota ? read_number(group + "/cpu.max", std::to_string(*quota))
                        : read_number(group + "/cpu.cfs_period_us");
    if (!quota) quota = read_number(group + "/cpu.cfs_quota_us");
    if (quota && period > 0U) {
      cores = std::min(cores, static_cast<double>(*quota) / static_cast<double>(*period));
    }
  }
  return cores;
}

std::vector<int> launchers_cores(const std::string& variable) {
  // A wrapper script or a fork may lie between the launcher and this process.
  pid_t pid = getppid();
  while (was_started_with(pid, variable)) {
    const uint64_t parent =
        read_number("/proc/" + std::to_string(pid) + "/status", "PPid:").value_or(0);
    if (parent == 0) break;
    pid = static_cast<pid_t>(parent);
  }
  return allowed_cores(pid);
}

uint64_t memory_headroom(const std::string& root) {
  uint64_t room = std::numeric_limits<uint64_t>::max();
  if (const auto kib = read_number(root + "/proc/meminfo", "MemAvailable:")) room = *kib * 1024;
  for (const std::string& group : cgroups(root, "memory")) {
    const auto either = [&](const char* version2, const char* version1) {
      const auto number = read_number(group + version2);
      return number ? number : read_number(group + version1);
    };
    const auto limit = either("/memory.max", "/memory.limit_in_bytes");
    if (!limit) continue;
    const uint64_t used = either("/memory.current", "/memory.usage_in_bytes").value_or(0);
    // Caches count as used, but the kernel drops them on demand. In version 1 only the keys with
    // "total_" include child groups, as the usage does.
    uint64_t cached = 0;
    for (const std::string key : {"inactive_file", "active_file", "slab_reclaimable"}) {
      const auto total = read_number(group + "/memory.stat", "total_" + key);
      cached += total ? *total : read_number(group + "/memory.stat", key).value_or(0);
    }
    room = std::min(room, *limit - std::min(*limit, used - std::min(used, cached)));
  }
  return room;
}

}  // namespace ringstep::os
