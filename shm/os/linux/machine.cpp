#include "shm/os/machine.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>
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

}  // namespace

std::vector<int> allowed_cores(int pid) {
  cpu_set_t set;
  std::vector<int> cores;
  if (sched_getaffinity(pid, sizeof set, &set) != 0) return cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &set)) cores.push_back(core);
  }
  return cores;
}

void restrict_to(const std::vector<int>& cores) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int core : cores) CPU_SET(core, &set);
  sched_setaffinity(0, sizeof set, &set);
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
  if (attributes.policy != SCHED_OTHER) return;  // The user has chosen.
  attributes.slice_ns = 1'000'000;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

int current_core() { return sched_getcpu(); }

uint32_t usable_cores(const std::string& root) {
  uint64_t cores = allowed_cores().size();
  for (const std::string& group : cgroups(root, "cpu")) {
    auto quota = read_number(group + "/cpu.max");
    auto period = quota ? read_number(group + "/cpu.max", std::to_string(*quota))
                        : read_number(group + "/cpu.cfs_period_us");
    if (!quota) quota = read_number(group + "/cpu.cfs_quota_us");
    if (quota && period > 0U) cores = std::min(cores, (*quota + *period - 1) / *period);
  }
  return static_cast<uint32_t>(std::max<uint64_t>(cores, 1));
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
    // Cached files count as used, but the kernel drops them on demand.
    const uint64_t cached = read_number(group + "/memory.stat", "inactive_file").value_or(0) +
                            read_number(group + "/memory.stat", "active_file").value_or(0);
    room = std::min(room, *limit - std::min(*limit, used - std::min(used, cached)));
  }
  return room;
}

}  // namespace ringstep::os
