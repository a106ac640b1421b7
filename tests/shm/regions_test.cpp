#include "shm/regions.hpp"

#include <gtest/gtest.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shm/layout.hpp"

namespace ringstep::shm {
namespace {

constexpr size_t kUnit = os::kMappingUnit;

struct RegionsTest : testing::Test {
  size_t allocated() const {
    struct stat status{};
    fstat(file.get(), &status);
    return static_cast<size_t>(status.st_blocks) * 512;
  }

  os::Handle file = os::anonymous_file("test");
  std::optional<Regions> regions{100};
};

TEST_F(RegionsTest, AreUsedAgainOnlyOnceTheirLeaseHasEnded) {
  auto first = regions->take(file, 10);
  const auto second = regions->take(file, kUnit + 1);
  EXPECT_EQ(first->extent(), (Extent{kUnit, kUnit}));
  EXPECT_EQ(second->extent(), (Extent{2 * kUnit, 2 * kUnit}));
  EXPECT_FALSE(regions->has_free(10));
  first.reset();
  EXPECT_EQ(regions->take(file, 20)->extent(), (Extent{kUnit, kUnit}));
  EXPECT_EQ(regions->taken(), 1U);
}

TEST_F(RegionsTest, GiveBackWhatNoLongerFits) {
  regions->take(file, 40 * kUnit);
  EXPECT_EQ(allocated(), 40 * kUnit);
  auto small = regions->take(file, 1);
  EXPECT_EQ(allocated(), kUnit);
  regions.reset();
  small->data()[0] = std::byte{1};
  small.reset();
  EXPECT_EQ(allocated(), 0U);
}

TEST_F(RegionsTest, OneThatWasLentDuringAForkKeepsItsContent) {
  auto lent = regions->take(file, 1);
  const Extent extent = lent->extent();
  lent->data()[0] = std::byte{7};
  lent->lend();
  const pid_t child = fork();
  if (child == 0) _exit(0);
  waitpid(child, nullptr, 0);
  lent.reset();
  EXPECT_TRUE(regions->lost_any_to_a_fork());
  EXPECT_NE(regions->take(file, 1)->extent(), extent);
  regions.reset();
  EXPECT_EQ(RegionMaps(file).map(extent)[0], std::byte{7});
}

TEST_F(RegionsTest, AWorkerMapsNothingOutsideTheFile) {
  const Extent extent = regions->take(file, 1)->extent();
  EXPECT_THROW(RegionMaps(file).map({extent.offset, extent.bytes + 1}), Corrupt);
  EXPECT_THROW(RegionMaps(file).map({UINT64_MAX, 2}), Corrupt);
}

}  // namespace
}  // namespace ringstep::shm
