#include <gtest/gtest.h>

#include <set>

#include "shm/slot_leases.hpp"

namespace ringstep::shm {
namespace {

struct Segments : testing::Test {
  static constexpr size_t kBytes = 3'000'000;

  Header& header() const { return *reinterpret_cast<Header*>(segment.data()); }
  SlotLeases ring(uint32_t slots) const { return {segment, kLine, kLine, slots}; }

  os::Handle file = os::anonymous_file("test");
  Segment segment = Segment::create(file, kBytes);
};

TEST_F(Segments, ShareTheirBytesAndOutliveTheDescriptor) {
  const Segment other = Segment::open(file);
  file = {};
  ASSERT_EQ(other.size(), kBytes);
  segment.data()[kBytes - 1] = std::byte{7};
  EXPECT_EQ(other.data()[kBytes - 1], std::byte{7});
}

TEST_F(Segments, RefuseAnotherMagicVersionOrSize) {
  const Header sound = header();
  for (const Header& damaged :
       {Header{0, kLayoutVersion, 0, kBytes}, Header{kMagic, kLayoutVersion + 1, 0, kBytes},
        Header{kMagic, kLayoutVersion, 0, kBytes + 1}}) {
    header() = damaged;
    EXPECT_THROW(segment.check(), Corrupt);
    EXPECT_THROW(Segment::open(file), Corrupt);
  }
  header() = sound;
  EXPECT_NO_THROW(segment.check());
  EXPECT_THROW(check_header({segment.data(), sizeof(Header) - 1}), Corrupt);
  EXPECT_THROW(segment.as<Control>(), Corrupt);
}

TEST_F(Segments, RefuseAFileThatIsNotSizedYetOrIsClosed) {
  EXPECT_THROW(Segment::open(os::anonymous_file("test")), std::runtime_error);
  EXPECT_THROW(Segment::open(os::Handle()), os::Refused);
}

using Leases = Segments;

TEST_F(Leases, KeepASlotFromReuseAndLeaveTheReserveForLast) {
  SlotLeases slots = ring(SlotLeases::kMostSlots);
  std::set<std::byte*> seen;
  for (uint32_t i = 1; i < SlotLeases::kMostSlots; ++i) {
    const uint32_t slot = slots.free_slot();
    EXPECT_NE(slot, SlotLeases::kReserve);
    EXPECT_TRUE(seen.insert(slots.slot(slot)).second);
    slots.lease(slot);
  }
  EXPECT_EQ(slots.free_slot(), SlotLeases::kReserve);
  slots.release(3);
  EXPECT_EQ(slots.free_slot(), 3U);
  EXPECT_EQ(ring(1).free_slot(), SlotLeases::kReserve);
}

}  // namespace
}  // namespace ringstep::shm
