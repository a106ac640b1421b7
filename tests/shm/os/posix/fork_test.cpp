#include "shm/os/fork.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "shm/os/presence.hpp"
#include "shm/os/scratch_file.hpp"
#include "shm/regions.hpp"
#include "shm/slot_leases.hpp"

namespace ringstep::shm {
namespace {

TEST(Fork, LeasesHeldAtItAreRetiredAndLaterOnesAreNot) {
  SlotLeases slots(Segment::create(os::anonymous_file("test"), 4 * kLine), kLine, kLine, 3);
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

TEST(Fork, ARegionThatWasLentDuringItKeepsItsContent) {
  const os::Handle file = os::anonymous_file("test");
  std::optional<Regions> regions{100};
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

TEST(Fork, APresenceEndsWithExec) {
  const os::Handle file = os::scratch_file("test");
  std::array<int, 2> go{};
  ASSERT_EQ(pipe(go.data()), 0);
  const pid_t child = fork();
  if (child == 0) {
    const std::shared_ptr<void> mark = os::mark_presence(file);
    if (char byte = 0; read(go[0], &byte, 1) == 1) execlp("sleep", "sleep", "600", nullptr);
    _exit(1);
  }
  while (os::presence_in(file) == os::Presence::kUnknown) usleep(1000);
  EXPECT_EQ(os::presence_in(file), os::Presence::kPresent);
  ASSERT_EQ(write(go[1], "", 1), 1);
  while (os::presence_in(file) != os::Presence::kGone) usleep(1000);
  EXPECT_EQ(waitpid(child, nullptr, WNOHANG), 0);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

}  // namespace
}  // namespace ringstep::shm
