#include "shm/os/process.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "shm/os/scratch_file.hpp"
#include "shm/os/this_process.hpp"

namespace ringstep::os {
namespace {

using namespace std::chrono_literals;

TEST(PosixProcess, ASpawnedOneGetsItsHandlesAndSurroundingsAndTellsItsFate) {
  const Handle file = scratch_file("test");
  const std::string script =
      "echo $WORD $(pwd) >/dev/fd/" + std::to_string(file.get()) + "; exit 3";
  const auto process =
      spawn({{"sh", "-c", script}, {"WORD=hello"}, "/usr"}, std::array{file.get()});
  ASSERT_TRUE(process->ended(60s));
  EXPECT_EQ(process->fate(), "exited with code 3");
  size_t offset = 0;
  EXPECT_EQ(read_new_text(file, offset), "hello /usr\n");
  EXPECT_EQ(read_new_text(file, offset), "");
}

TEST(PosixProcess, ASpawnedOneIsKilledAndReapedWithItsOwner) {
  auto process = spawn({{"sleep", "600"}, environment()}, {});
  const int id = process->id();
  EXPECT_FALSE(process->ended(1ms));
  process.reset();
  EXPECT_NE(kill(id, 0), 0);
  EXPECT_THROW(spawn({{"no-such-program"}}, {}), Refused);
}

TEST(PosixProcess, AnAdoptedChildLeavesItsStatusToWhoeverStartedIt) {
  const pid_t child = fork();
  if (child == 0) {
    for (;;) pause();
  }
  const auto process = adopt(child);
  EXPECT_FALSE(process->ended(0s));
  process->kill();
  EXPECT_EQ(process->fate(), "was killed by SIGKILL");
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(WTERMSIG(status), SIGKILL);
}

TEST(PosixProcess, OneThatIsNoChildCanBeAdoptedToo) {
  const Handle file = scratch_file("test");
  const std::string script = "sleep 600 & echo $! >/dev/fd/" + std::to_string(file.get());
  const auto parent = spawn({{"sh", "-c", script}, environment()}, std::array{file.get()});
  ASSERT_TRUE(parent->ended(60s));
  size_t offset = 0;
  const auto process = adopt(std::stoi(read_new_text(file, offset)));
  EXPECT_FALSE(process->ended(1ms));
  kill(process->id(), SIGKILL);
  EXPECT_TRUE(process->ended(60s));
}

}  // namespace
}  // namespace ringstep::os
