#include "shm/os/machine.hpp"

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

static bool pretend_3000_cores = false;

// Takes the place of the C library's.
extern "C" int sched_getaffinity(pid_t pid, size_t bytes, cpu_set_t* mask) noexcept {
  std::memset(mask, 0, bytes);
  if (!pretend_3000_cores) return syscall(SYS_sched_getaffinity, pid, bytes, mask) < 0 ? -1 : 0;
  if (bytes * 8 < 3000) {
    errno = EINVAL;
    return -1;
  }
  for (const size_t core : {5, 1024, 2999}) CPU_SET_S(core, bytes, mask);
  return 0;
}

namespace ringstep::os {
namespace {

/// A made-up /proc and /sys.
struct LinuxMachine : testing::Test {
  LinuxMachine() {
    write("/proc/meminfo", "MemTotal: 9000 kB\nMemFree: 10 kB\nMemAvailable: 5000 kB\n");
  }
  ~LinuxMachine() override { std::filesystem::remove_all(root); }

  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    std::ofstream(root + path) << text;
  }
  void limit(const std::string& path, const std::string& text) const {
    write("/sys/fs/cgroup" + path, text + '\n');
  }

  std::string root = testing::TempDir() + "ringstep-machine-" + std::to_string(getpid());
  size_t cores = allowed_cores().size();
};

TEST_F(LinuxMachine, WithoutCgroupsOffersItsAvailableMemoryAndTheAffinityMask) {
  EXPECT_EQ(memory_headroom(root), 5000U * 1024);
  EXPECT_EQ(usable_cores(root), cores);
  EXPECT_EQ(memory_headroom(root + "/nowhere"), UINT64_MAX);
}

TEST_F(LinuxMachine, CountsOnlyTheCoresInTheMask) {
  const std::vector<int> before = allowed_cores();
  restrict_to({before.back()});
  EXPECT_EQ(usable_cores(root), 1U);
  EXPECT_EQ(current_core(), before.back());
  restrict_to(before);
}

TEST_F(LinuxMachine, CountsTheTimeThatAThreadRunsAndTheTimeThatItWaitsForItsCore) {
  using namespace std::chrono_literals;
  const std::vector<int> before = allowed_cores();
  restrict_to({before.back()});
  const CoreTime start = core_time();
  const Time began = Clock::now();
  {
    const std::jthread neighbour([](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
      }
    });
    while (core_time().waited < start.waited + 20ms && Clock::now() < began + 30s) {
    }
  }
  std::this_thread::sleep_for(100ms);
  const CoreTime end = core_time();
  EXPECT_GE(end.waited - start.waited, 20ms);
  EXPECT_GT(end.ran, start.ran);
  // The sleep counts as neither.
  EXPECT_LT(end.ran - start.ran + end.waited - start.waited, Clock::now() - began - 50ms);
  restrict_to(before);
}

TEST_F(LinuxMachine, MayHaveMoreThan1024Cores) {
  pretend_3000_cores = true;
  EXPECT_EQ(allowed_cores(), (std::vector{5, 1024, 2999}));
  EXPECT_EQ(usable_cores(root), 3U);
  pretend_3000_cores = false;
}

TEST_F(LinuxMachine, RoundsAVersion2QuotaUpAndHeedsAnEnclosingGroup) {
  write("/proc/self/cgroup", "0::/job/task\n");
  limit("/job/task/cpu.max", "max 100000");
  EXPECT_EQ(usable_cores(root), cores);
  limit("/job/task/cpu.max", "150000 100000");
  EXPECT_EQ(usable_cores(root), std::min<size_t>(cores, 2));
  for (const char* quota : {"100000 100000", "1000 100000"}) {
    limit("/job/cpu.max", quota);
    EXPECT_EQ(usable_cores(root), 1U);
  }
}

TEST_F(LinuxMachine, ReadsAVersion1Quota) {
  write("/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/job\n");
  limit("/cpu/other/cpu.cfs_quota_us", "50000");
  limit("/cpu/other/cpu.cfs_period_us", "100000");
  limit("/cpu/job/cpu.cfs_period_us", "100000");
  limit("/cpu/job/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(usable_cores(root), cores);
  limit("/cpu/job/cpu.cfs_quota_us", "50000");
  EXPECT_EQ(usable_cores(root), 1U);
}

TEST_F(LinuxMachine, TakesTheTightestMemoryLimitAndCountsCachedFilesAsFree) {
  write("/proc/self/cgroup", "0::/job/task\n");
  limit("/job/task/memory.max", "max");
  limit("/job/memory.max", "1000");
  limit("/job/memory.current", "900");
  limit("/job/memory.stat", "anon 600\ninactive_file 200\nactive_file 100");
  EXPECT_EQ(memory_headroom(root), 400U);
  limit("/job/memory.current", "2000");
  EXPECT_EQ(memory_headroom(root), 0U);
}

TEST_F(LinuxMachine, CountsReclaimableSlabAsFree) {
  write("/proc/self/cgroup", "0::/job\n");
  limit("/job/memory.max", "1000");
  limit("/job/memory.current", "900");
  limit("/job/memory.stat", "active_file 100\nslab_reclaimable 300\nslab_unreclaimable 50");
  EXPECT_EQ(memory_headroom(root), 500U);
}

TEST_F(LinuxMachine, CountsTheCachedFilesOfVersion1sChildGroups) {
  write("/proc/self/cgroup", "7:memory:/job/step\n");
  limit("/memory/job/memory.limit_in_bytes", "1000");
  limit("/memory/job/memory.usage_in_bytes", "990");
  limit("/memory/job/memory.stat",
        "inactive_file 1\nactive_file 2\ntotal_inactive_file 600\ntotal_active_file 300");
  EXPECT_EQ(memory_headroom(root), 910U);
}

TEST_F(LinuxMachine, FindsAContainersVersion1LimitAtTheRootOfTheMount) {
  write("/proc/self/cgroup", "7:memory:/docker/abc\n");
  limit("/memory/memory.limit_in_bytes", "1000");
  limit("/memory/memory.usage_in_bytes", "300");
  EXPECT_EQ(memory_headroom(root), 700U);
}

TEST_F(LinuxMachine, IgnoresFilesThatMakeNoSense) {
  write("/proc/self/cgroup", "0::/\nnonsense");
  limit("/cpu.max", "100 0");
  limit("/memory.max", "");
  EXPECT_EQ(usable_cores(root), cores);
  EXPECT_EQ(memory_headroom(root), 5000U * 1024);
}

}  // namespace
}  // namespace ringstep::os
