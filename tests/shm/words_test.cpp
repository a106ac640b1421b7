// One thread plays both sides, and writes by hand the states that a death or a scribble leaves.
#include <gtest/gtest.h>

#include <memory>
#include <random>

#include "shm/barrier.hpp"
#include "shm/channel.hpp"
#include "shm/command_ring.hpp"
#include "shm/waiter.hpp"

namespace ringstep::shm {
namespace {

using namespace std::chrono_literals;

/// A test that sleeps this long is ended by the test runner.
constexpr os::Duration kADay = 24h;

struct Words : testing::Test {
  Words() { initialize(control); }

  std::unique_ptr<Control> memory = std::make_unique<Control>();
  Control& control = *memory;
};

struct CommandRing : Words {
  CommandWriter<uint64_t> writer{control};
  CommandReader<uint64_t> reader{control};
};

TEST_F(CommandRing, KeepsItsOrderOverLapsAndTheCountersWrap) {
  uint64_t pushed = 0;
  uint64_t popped = 0;
  for (uint32_t burst = 0; burst <= kCommandCells; ++burst) {
    for (uint32_t i = 0; i < burst; ++i) writer.push(pushed++);
    EXPECT_TRUE(writer.intact(burst));
    while (reader.ready()) ASSERT_EQ(reader.pop(), popped++);
    ASSERT_EQ(popped, pushed);
  }
  EXPECT_LT(control.commands[0].sequence, kFirstCount);
}

TEST_F(CommandRing, HidesACommandUntilItsSequenceIsStored) {
  CommandCell& cell = control.commands[kFirstCount % kCommandCells];
  cell.command.fill(std::byte{0xff});
  EXPECT_FALSE(reader.ready());
  cell.sequence = kFirstCount + 1;
  ASSERT_TRUE(reader.ready());
  EXPECT_EQ(reader.pop(), UINT64_MAX);
}

TEST_F(CommandRing, NoticesDamageOnlyToUnfinishedCommands) {
  for (uint64_t i = 0; i < 3; ++i) writer.push(i);
  control.commands[kFirstCount % kCommandCells].sequence = 7;
  EXPECT_FALSE(writer.intact(3));
  EXPECT_TRUE(writer.intact(2));
}

struct StepBarrier : Words {
  BellWords caller_bell{};
  Arrival arrival{control, Bell(caller_bell)};
  Barrier barrier{control};
};

TEST_F(StepBarrier, WakesACallerMidwayOnlyOnceItHasWhatItWants) {
  const auto wakes = [&](auto&& arrive) {
    const uint32_t before = caller_bell.rung;
    Bell(caller_bell).sleep(std::chrono::hours(24), [&] {
      arrive();
      return true;
    });
    return caller_bell.rung != before;
  };
  const auto midway = [&] { arrival.arrive_midway(1); };
  for (int round = 0; round < 20; ++round) {  // It crosses the wrap.
    barrier.expect(6);
    barrier.want(3);
    EXPECT_FALSE(wakes(midway));
    EXPECT_FALSE(wakes(midway));
    EXPECT_TRUE(wakes(midway));
    EXPECT_EQ(barrier.collect(), 3U);
    barrier.want(9);
    EXPECT_FALSE(wakes(midway));
    EXPECT_TRUE(wakes([&] { arrival.arrive(1); }));  // A command's end always does.
    barrier.want(0);
    EXPECT_TRUE(wakes(midway));
    EXPECT_EQ(barrier.collect(), 3U);
  }
}

TEST_F(StepBarrier, PassesOnlyWhenAllHasArrivedAcrossTheWrap) {
  for (int round = 0; round < 20; ++round) {
    barrier.expect(5);
    EXPECT_FALSE(barrier.has_news());
    arrival.arrive(2);
    EXPECT_TRUE(barrier.has_news());
    EXPECT_EQ(barrier.collect(), 2U);
    EXPECT_FALSE(barrier.passed());
    arrival.arrive(3);
    EXPECT_EQ(barrier.collect(), 3U);
    EXPECT_TRUE(barrier.passed());
  }
  EXPECT_LT(control.finished, kFirstCount);
}

TEST_F(StepBarrier, RefusesACountThatRunsAheadOrGoesBack) {
  barrier.expect(5);
  for (const uint32_t count : {kFirstCount + 6, kFirstCount - 1}) {
    control.finished = count;
    EXPECT_THROW(barrier.collect(), Corrupt);
    EXPECT_FALSE(barrier.passed());
  }
}

struct Channel : Words {
  ChannelWriter writer{to_caller(control)};
  ChannelReader reader{to_caller(control)};
};

TEST_F(Channel, CarriesAStreamWhateverTheSizesAndTheOrderOfTurns) {
  std::mt19937 random(1);
  std::string stream(size_t{12} * kChannelBytes, 0);
  for (char& byte : stream) byte = static_cast<char>(random());
  std::string received;
  for (size_t sent = 0; received.size() < stream.size();) {
    const size_t size = random() % (random() % 8 == 0 ? 2 * kChannelBytes : 100);
    const std::string_view part = std::string_view(stream).substr(sent, size);
    writer.append(part);
    sent += part.size();
    if (random() % 2 == 0) writer.flush();
    if (random() % 2 == 0) reader.fill();
    const std::string_view taken = reader.bytes().substr(0, random() % kChannelBytes);
    received += taken;
    reader.consume(taken.size());
  }
  EXPECT_TRUE(received == stream);
  EXPECT_TRUE(writer.idle());
}

TEST_F(Channel, StallsWhenFullAndGoesOnOnceRead) {
  writer.append(std::string(kChannelBytes + 1, 'x'));
  EXPECT_TRUE(writer.flush());
  EXPECT_FALSE(writer.can_flush() || writer.flush() || writer.idle());
  EXPECT_TRUE(reader.fill());
  EXPECT_TRUE(writer.can_flush() && writer.flush() && writer.idle());
}

TEST_F(Channel, TakesOnlyWhatFitsFromAWriterThatKeepsTheRest) {
  RingWriter ring(to_caller(control));
  const std::string bytes(kChannelBytes + 5, 'x');
  EXPECT_EQ(ring.write(bytes), kChannelBytes);
  EXPECT_FALSE(ring.has_room() || ring.write("more") != 0);
  EXPECT_TRUE(reader.fill() && ring.has_room());
  EXPECT_EQ(ring.write("more"), 4U);
}

TEST_F(Channel, HidesBytesUntilTheirCountIsStored) {
  control.up[kFirstCount % kChannelBytes] = 'x';
  EXPECT_FALSE(reader.can_fill() || reader.fill());
  control.up_written = kFirstCount + 1;
  EXPECT_TRUE(reader.fill());
  EXPECT_EQ(reader.bytes(), "x");
}

TEST_F(Channel, KeepsWhatItHasReadOutOfTheWritersReach) {
  writer.append("checked");
  writer.flush();
  reader.fill();
  control.up.fill('x');
  EXPECT_EQ(reader.bytes(), "checked");
}

TEST_F(Channel, RefusesCountersOutOfRange) {
  for (const uint32_t count : {kFirstCount + kChannelBytes + 1, kFirstCount - 1}) {
    control.up_written = count;
    EXPECT_THROW(reader.fill(), Corrupt);
  }
  control.up_read = kFirstCount + 1;
  writer.append(std::string(kChannelBytes + 1, 'x'));
  EXPECT_THROW(writer.flush(), Corrupt);
}

struct Bells : Words {
  BellWords& words = control.worker_bell;
  Bell bell{words};
};

TEST_F(Bells, RingOncePerSleepAndNeverForOneWhoIsAwake) {
  bell.ring();
  EXPECT_EQ(words.rung, 0U);
  words.sleeping = 1;  // as a sleeper that was killed leaves it
  bell.ring();
  bell.ring();
  EXPECT_EQ(words.rung, 1U);
}

TEST_F(Bells, DoNotSleepThroughNewsThatCameFirst) {
  bell.sleep(kADay, [&] { return words.sleeping != 0; });
  EXPECT_EQ(words.sleeping, 0U);
}

TEST_F(Bells, DoNotSleepThroughARingAfterTheLastLookEvenAtTheWrap) {
  words.rung = UINT32_MAX - 2;
  for (int round = 0; round < 6; ++round) {
    const uint32_t before = words.rung;
    bell.sleep(kADay, [&] {
      bell.ring();
      return false;
    });
    EXPECT_NE(words.rung, before);
  }
}

TEST_F(Bells, NeverMoveBackForAWakerThatSawAnEarlierSleep) {
  words.rung = 2;
  words.sleeping = 1;
  bell.ring();
  EXPECT_EQ(words.rung, 3U);
}

TEST_F(Bells, WakeASleeperOnlyForTheWakerItAwaitsOrForOneWithNoNumber) {
  const auto wakes = [&](uint32_t awaited, uint32_t waker) {
    const uint32_t before = words.rung;
    const auto ring = [&] {
      bell.ring(waker);
      return true;
    };
    bell.sleep(kADay, ring, awaited);
    return words.rung != before;
  };
  EXPECT_TRUE(wakes(1, 1));
  EXPECT_FALSE(wakes(1, 0));
  EXPECT_TRUE(wakes(1, Bell::kAnyone));
  EXPECT_TRUE(wakes(Bell::kAnyone, 0));
}

TEST_F(Bells, EndASleepAtItsLimit) {
  for (const os::Duration limit : {1ms, -1ms}) bell.sleep(limit, [] { return false; });
  EXPECT_EQ(words.sleeping, 0U);
}

TEST(Waiter, GivesUpWithoutNewsAndReturnsAtOnceWithIt) {
  for (const WaitStage first : {WaitStage::kSpin, WaitStage::kYield, WaitStage::kSleep}) {
    Waiter waiter(first);
    EXPECT_FALSE(waiter.spin_then_yield([] { return false; }));
    int looks = 0;
    EXPECT_TRUE(waiter.spin_then_yield([&] { return ++looks > 0; }));
    EXPECT_EQ(looks, 1);
  }
}

}  // namespace
}  // namespace ringstep::shm
