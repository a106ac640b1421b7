#include "shm/os/memory_file.hpp"

#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shm/regions.hpp"

namespace ringstep::shm {
namespace {

constexpr size_t kPiece = os::kMappingUnit;

struct LinuxMemory : testing::Test {
  size_t allocated() const {
    struct stat status{};
    fstat(file.get(), &status);
    return static_cast<size_t>(status.st_blocks) * 512;
  }

  os::Handle file = os::anonymous_file("test");
};

TEST_F(LinuxMemory, CannotShrink) {
  os::allocate(file, kPiece);
  EXPECT_NE(ftruncate(file.get(), 0), 0);
}

TEST_F(LinuxMemory, RegionsGiveBackWhatNoLongerFits) {
  std::optional<Regions> regions{100};
  regions->take(file, 40 * kPiece);
  EXPECT_EQ(allocated(), 40 * kPiece);
  auto small = regions->take(file, 1);
  EXPECT_EQ(allocated(), kPiece);
  regions.reset();
  small->data()[0] = std::byte{1};
  small.reset();
  EXPECT_EQ(allocated(), 0U);
}

}  // namespace
}  // namespace ringstep::shm
