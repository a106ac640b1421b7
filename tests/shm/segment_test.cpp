#include <gtest/gtest.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <set>

#include "shm/os/fork.hpp"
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

TEST_F(Segments, HaveRealPagesNoNameAndCannotShrink) {
  struct stat status{};
  ASSERT_EQ(fstat(file.get(), &status), 0);
  EXPECT_GE(static_cast<size_t>(status.st_blocks) * 512, kBytes);
  EXPECT_EQ(status.st_nlink, 0U);
  EXPECT_NE(ftruncate(file.get(), 0), 0);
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

TEST_F(Segments, NeverTakeTheNumberOfAClosedStandardStream) {
  const os::Handle saved(dup(STDIN_FILENO));
  close(STDIN_FILENO);
  const int number = os::anonymous_file("test").get();
  dup2(saved.get(), STDIN_FILENO);
  EXPECT_GT(number, STDERR_FILENO);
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

TEST_F(Leases, HeldAtAForkAreRetiredAndLaterOnesAreNot) {
  SlotLeases slots = ring(3);
  slots.lease(1);
  const uint32_t generation = os::process_generation();
  const pid_t child = fork();
  if (child == 0) _exit(os::process_generation() != generation ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(os::process_generation(), generation);

  slots.lease(2);
  slots.release(1);
  slots.release(2);
  EXPECT_EQ(slots.free_slot(), 2U);
}

}  // namespace
}  // namespace ringstep::shm
