#include "shm/os/memory_file.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

namespace ringstep::os {
namespace {

TEST(MemoryFile, ASealedOneIsWrittenOnlyThroughPrivateMappings) {
  const Handle file = anonymous_file("test");
  const std::array seven{std::byte{7}};
  write_at(file, 5000, seven);
  seal(file);
  EXPECT_THROW(write_at(file, 0, seven), Refused);

  const auto one = map_privately(file.get(), size_of_file(file));
  const auto other = map_privately(file.get(), size_of_file(file));
  one.get()[5000] = std::byte{8};
  EXPECT_EQ(one.get()[5000], std::byte{8});
  EXPECT_EQ(other.get()[5000], std::byte{7});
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
