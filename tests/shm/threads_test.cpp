// The protocol between threads, where ThreadSanitizer sees both sides. No sleep has a limit that
// could hide a lost wake-up: the test would hang.
#include <gtest/gtest.h>

#include <thread>

#include "shm/barrier.hpp"
#include "shm/command_ring.hpp"
#include "shm/slot_leases.hpp"

namespace ringstep::shm {
namespace {

constexpr os::Duration kForever = std::chrono::hours(24);
constexpr uint64_t kRounds = 3000;

template <class Ready>
void await(BellWords& words, Ready&& ready) {
  while (!ready()) Bell(words).sleep(kForever, ready);
}

/// A thread that squares its action into its result. Only the protocol orders the two.
struct Squarer {
  Squarer(BellWords& caller_bell, uint32_t number) {
    initialize(*control);
    control->worker = number;
    thread = std::jthread([this, &caller_bell] {
      CommandReader<uint64_t> reader(*control);
      Arrival arrival(*control, Bell(caller_bell));
      for (uint64_t round = 0; round < kRounds; ++round) {
        await(control->worker_bell, [&] { return reader.ready(); });
        const uint64_t index = reader.pop();
        results[index] = actions[index] * actions[index];
        arrival.arrive(1);
      }
    });
  }

  void post(uint64_t round) {
    actions[round % kCommandCells] = round;
    writer.push(round % kCommandCells);
    barrier.expect(1);
    Bell(control->worker_bell).ring();
  }

  void collect() {
    for (uint32_t units = barrier.collect(); units > 0; --units, ++done) {
      EXPECT_EQ(results[done % kCommandCells], done * done);
    }
  }

  std::unique_ptr<Control> control = std::make_unique<Control>();
  CommandWriter<uint64_t> writer{*control};
  Barrier barrier{*control};
  std::array<uint64_t, kCommandCells> actions{}, results{};
  uint64_t done = 0;
  std::jthread thread;
};

TEST(Threads, AFullCommandRingLosesNothing) {
  BellWords bell{};
  Squarer worker(bell, 0);
  for (uint64_t posted = 0; worker.done < kRounds; worker.collect()) {
    while (posted < kRounds && posted - worker.done < kCommandCells) worker.post(posted++);
    await(bell, [&] { return worker.barrier.has_news(); });
  }
  EXPECT_TRUE(worker.barrier.passed());
}

TEST(Threads, ACallerAsleepOnOneBellMeetsEveryWorkerAtEachBarrier) {
  BellWords bell{};
  std::array<Squarer, 3> workers{{{bell, 0}, {bell, 1}, {bell, 2}}};
  const auto any = [&](auto&& test) { return std::any_of(workers.begin(), workers.end(), test); };
  for (uint64_t round = 0; round < kRounds; ++round) {
    for (Squarer& worker : workers) worker.post(round);
    while (any([](Squarer& worker) { return !worker.barrier.passed(); })) {
      // In turns, it wakes for any worker, or only for the last that is busy.
      uint32_t awaited = Bell::kAnyone;
      for (const Squarer& worker : workers) {
        if (round % 2 == 0 && !worker.barrier.passed()) awaited = worker.control->worker;
      }
      const auto news = [&] {
        return any([](Squarer& worker) { return worker.barrier.has_news(); });
      };
      Bell(bell).sleep(kForever, news, awaited);
      for (Squarer& worker : workers) worker.collect();
    }
  }
  for (const Squarer& worker : workers) EXPECT_EQ(worker.done, kRounds);
}

TEST(Threads, ManyWakersShareOneBell) {
  BellWords words{};
  std::atomic<uint64_t> requests{0};
  std::array<std::jthread, 4> wakers;
  for (std::jthread& waker : wakers) {
    waker = std::jthread([&] {
      for (uint64_t round = 0; round < kRounds; ++round) {
        requests.fetch_add(1, std::memory_order_relaxed);
        Bell(words).ring();
      }
    });
  }
  for (uint64_t served = 0; served < wakers.size() * kRounds; served = requests) {
    await(words, [&] { return requests.load(std::memory_order_relaxed) != served; });
  }
  EXPECT_EQ(words.sleeping, 0U);
}

TEST(Threads, ASlotReleasedByAnotherThreadIsWrittenOnlyAfterItsLastRead) {
  SlotLeases ring(Segment::create(os::anonymous_file("test"), 3 * kLine), kLine, kLine, 2);
  std::vector<std::jthread> holders;
  for (uint8_t round = 0; round < 50; ++round) {
    while (ring.free_slot() == SlotLeases::kReserve) std::this_thread::yield();
    *ring.slot(1) = std::byte{round};
    ring.lease(1);
    holders.emplace_back([&ring, round] {
      EXPECT_EQ(*ring.slot(1), std::byte{round});
      ring.release(1);
    });
  }
}

}  // namespace
}  // namespace ringstep::shm
