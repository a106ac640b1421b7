#include "shm/regions.hpp"

#include <gtest/gtest.h>

#include "shm/layout.hpp"

namespace ringstep::shm {
namespace {

constexpr size_t kUnit = os::kMappingUnit;

struct RegionsTest : testing::Test {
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

TEST_F(RegionsTest, AWorkerSeesOneThatHasComeBackToAPlaceThatItHasMapped) {
  RegionMaps worker(file);
  int stamp = 0;
  for (const size_t bytes : {kUnit, 40 * kUnit, kUnit}) {
    const auto lease = regions->take(file, bytes);
    EXPECT_EQ(lease->extent(), (Extent{kUnit, bytes}));
    if (bytes != kUnit) continue;
    worker.map(lease->extent())[9] = static_cast<std::byte>(++stamp);
    EXPECT_EQ(lease->data()[9], static_cast<std::byte>(stamp));
  }
}

TEST_F(RegionsTest, AWorkerMapsNothingOutsideTheFile) {
  const Extent extent = regions->take(file, 1)->extent();
  EXPECT_THROW(RegionMaps(file).map({extent.offset, extent.bytes + 1}), Corrupt);
  EXPECT_THROW(RegionMaps(file).map({UINT64_MAX, 2}), Corrupt);
}

}  // namespace
}  // namespace ringstep::shm
