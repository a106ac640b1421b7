#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "shm/os/memory_file.hpp"
#include "shm/os/scratch_file.hpp"

namespace ringstep::os {
namespace {

TEST(Handle, OfAMemoryFileHasRealPagesAndNoName) {
  constexpr size_t kBytes = 3'000'000;
  const Handle file = anonymous_file("test");
  allocate(file, kBytes);
  struct stat status{};
  ASSERT_EQ(fstat(file.get(), &status), 0);
  EXPECT_GE(static_cast<size_t>(status.st_blocks) * 512, kBytes);
  EXPECT_EQ(status.st_nlink, 0U);
}

TEST(Handle, NeverTakesTheNumberOfAClosedStandardStream) {
  const Handle saved(dup(STDIN_FILENO));
  close(STDIN_FILENO);
  const int number = anonymous_file("test").get();
  dup2(saved.get(), STDIN_FILENO);
  EXPECT_GT(number, STDERR_FILENO);
}

bool is_open(RawHandle raw) { return fcntl(raw, F_GETFD) != -1; }

TEST(Handle, LeavesAloneAFileThatHasTakenItsNumber) {
  const Handle other = anonymous_file("other");
  Handle lost = anonymous_file("lost");
  const RawHandle number = dup2(other.get(), lost.get());
  EXPECT_THROW(allocate(lost, 100), Refused);
  EXPECT_THROW(write_at(lost, 0, std::array{std::byte{7}}), Refused);
  lost = {};
  EXPECT_EQ(size_of_file(other), 0U);
  EXPECT_EQ(close(number), 0);
}

/// Exits with the number of the first thing that is wrong.
[[noreturn]] void in_child(Handle& dropped, RawHandle taken) {
  const Handle own = anonymous_file("own");
  const RawHandle number = dropped.get();
  close_handles_of_parent(std::array{taken});
  if (is_open(number)) std::_Exit(1);
  if (!is_open(taken) || !is_open(own.get())) std::_Exit(2);
  dup2(taken, number);
  dropped = {};  // Its number is someone else's by now.
  std::_Exit(is_open(number) ? 0 : 3);
}

TEST(HandleDeathTest, AForkedChildClosesItsParentsOnce) {
  Handle dropped = anonymous_file("dropped");
  const Handle taken = anonymous_file("taken");
  EXPECT_EXIT(in_child(dropped, taken.get()), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace ringstep::os
