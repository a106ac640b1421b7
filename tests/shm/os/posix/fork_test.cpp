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

/// A child that waits to be told to look at its memory.
class Looker {
 public:
  template <class Look>
  explicit Looker(Look look) {
    EXPECT_EQ(pipe(go_.data()), 0);
    child_ = fork();
    if (child_ != 0) return;
    char byte = 0;
    _exit(read(go_[0], &byte, 1) == 1 && look() ? 0 : 1);
  }

  /// Its status, which is 0 if it likes what it sees.
  int look() {
    EXPECT_EQ(write(go_[1], "", 1), 1);
    int status = -1;
    waitpid(child_, &status, 0);
    for (const int end : go_) close(end);
    return status;
  }

 private:
  std::array<int, 2> go_{};
  pid_t child_;
};

TEST(Fork, ChangesTheGenerationOfTheChildAlone) {
  const uint32_t generation = os::process_generation();
  EXPECT_EQ(Looker([&] { return os::process_generation() != generation; }).look(), 0);
  EXPECT_EQ(os::process_generation(), generation);
}

TEST(Fork, EachChildHasItsOwnCopyOfLeasedSlotsThatShareAPageAndTheParentUsesThemAgain) {
  SlotLeases slots(Segment::create(os::anonymous_file("test"), 4 * kLine), kLine, kLine, 3);
  const auto finds = [&](int first, int second) {
    return Looker([&, first, second] {
      return std::exchange(*slots.slot(1), {}) == std::byte(first) &&
             std::exchange(*slots.slot(2), {}) == std::byte(second);
    });
  };
  slots.lease(1);
  slots.lease(2);
  *slots.slot(1) = std::byte{1};
  *slots.slot(2) = std::byte{2};
  Looker early = finds(1, 2);
  *slots.slot(1) = std::byte{3};
  Looker late = finds(3, 2);
  slots.release(1);
  EXPECT_EQ(slots.free_slot(), 1U);
  *slots.slot(1) = std::byte{4};
  EXPECT_EQ(early.look(), 0);
  EXPECT_EQ(late.look(), 0);
  EXPECT_EQ(*slots.slot(1), std::byte{4});
  EXPECT_EQ(*slots.slot(2), std::byte{2});
}

TEST(Fork, AChildKeepsALentRegionThatTheParentUsesAgainOrGivesBack) {
  const os::Handle file = os::anonymous_file("test");
  std::optional<Regions> regions{100};
  auto lent = regions->take(file, 1);
  const Extent extent = lent->extent();
  lent->data()[0] = std::byte{7};
  lent->lend();
  Looker child([&] { return lent->data()[0] == std::byte{7}; });
  lent.reset();
  EXPECT_EQ(regions->take(file, 1)->extent(), extent);
  regions.reset();
  EXPECT_EQ(child.look(), 0);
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
