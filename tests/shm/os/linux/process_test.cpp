#include "shm/os/process.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <fstream>

#include "shm/os/memory_file.hpp"
#include "shm/os/scratch_file.hpp"
#include "shm/os/this_process.hpp"

namespace ringstep::os {
namespace {

using namespace std::chrono_literals;

/// The calls of read() that a process has made, which is one or more for each file in /proc.
int64_t reads_made(int id) {
  std::ifstream file("/proc/" + std::to_string(id) + "/io");
  for (std::string word; word != "syscr:" && file >> word;) {
  }
  int64_t count = -1;
  file >> count;
  return count;
}

constexpr int kCrowd = 100;

std::vector<std::unique_ptr<Process>> start_crowd() {
  std::vector<std::unique_ptr<Process>> crowd(kCrowd);
  for (auto& process : crowd) process = spawn({{"sleep", "600"}, environment()}, {});
  return crowd;
}

TEST(LinuxProcess, KillingManyDoesNotReadEveryProcessForEach) {
  auto crowd = start_crowd();
  const int64_t before = reads_made(process_id());
  crowd.back().reset();
  const int64_t first = reads_made(process_id()) - before;
  ASSERT_GE(before, 0);
  crowd.clear();
  // The rest include what the children read as they started.
  EXPECT_LT(reads_made(process_id()) - before, std::max<int64_t>(first, kCrowd) * kCrowd / 4);
}

TEST(LinuxProcess, OneThatKillsItsOwnFamilyDoesNotReadEveryProcess) {
  const auto crowd = start_crowd();
  const pid_t child = fork();
  if (child == 0) {
    if (fork() == 0) {
      for (;;) pause();
    }
    kill_own_family();
  }
  const auto process = adopt(child);
  ASSERT_TRUE(process->ended(60s));
  EXPECT_EQ(process->fate(), "was killed by SIGKILL");
  const int64_t before = reads_made(process_id());
  waitpid(child, nullptr, 0);  // This adds its count to ours.
  EXPECT_LT(reads_made(process_id()) - before, kCrowd);
}

TEST(LinuxProcess, AKillFindsDescendantsThatAreNewerThanTheLastKill) {
  spawn({{"sleep", "600"}, environment()}, {}).reset();
  const Handle file = scratch_file("test");
  const std::string script =
      "setsid sh -c 'echo $$ >/dev/fd/" + std::to_string(file.get()) + "; exec sleep 600' & wait";
  const auto parent = spawn({{"sh", "-c", script}, environment()}, std::array{file.get()});
  while (size_of_file(file) == 0) ASSERT_FALSE(parent->ended(1ms));
  size_t offset = 0;
  const auto descendant = adopt(std::stoi(read_new_text(file, offset)));
  parent->kill();
  EXPECT_TRUE(descendant->ended(60s));
}

}  // namespace
}  // namespace ringstep::os
