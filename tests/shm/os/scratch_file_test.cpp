#include "shm/os/scratch_file.hpp"

#include <gtest/gtest.h>

#include <array>

namespace ringstep::os {
namespace {

TEST(ScratchFile, ASealedOneIsWrittenOnlyThroughPrivateMappings) {
  const Handle file = scratch_file("test");
  const std::array seven{std::byte{7}};
  write_at(file, 5000, seven);
  EXPECT_THROW(map_privately(file.get(), 5001), Refused);
  seal(file);
  EXPECT_THROW(map_privately(file.get(), 5000), Refused);
  EXPECT_THROW(write_at(file, 0, seven), Refused);

  const auto one = map_privately(file.get(), 5001);
  const auto other = map_privately(file.get(), 5001);
  one.get()[5000] = std::byte{8};
  EXPECT_EQ(one.get()[5000], std::byte{8});
  EXPECT_EQ(other.get()[5000], std::byte{7});
}

}  // namespace
}  // namespace ringstep::os
