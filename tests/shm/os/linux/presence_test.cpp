#include "shm/os/presence.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "shm/os/scratch_file.hpp"

namespace ringstep::os {
namespace {

TEST(LinuxPresence, OutlastsItsThreadAndItsHandleButIsNotKeptByAFork) {
  const Handle file = scratch_file("test");
  EXPECT_EQ(presence_in(file), Presence::kUnknown);
  std::shared_ptr<void> mark;
  std::thread([&] { mark = mark_presence(Handle(dup(file.get()))); }).join();
  EXPECT_EQ(presence_in(file), Presence::kPresent);

  const pid_t child = fork();
  if (child == 0) {
    for (;;) pause();
  }
  mark.reset();
  EXPECT_EQ(presence_in(file), Presence::kGone);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

}  // namespace
}  // namespace ringstep::os
