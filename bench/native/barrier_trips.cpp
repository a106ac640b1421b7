// A round trip through the command ring and the barrier, beside a futex and a pipe.
#include "round_trip.hpp"
#include "shm/barrier.hpp"
#include "shm/command_ring.hpp"
#include "shm/os/machine.hpp"

namespace ringstep::bench {
namespace {

constexpr os::Duration kLong = std::chrono::seconds(1);

void futex(benchmark::State& state) {
  const auto pass = [](shm::Word& word, uint32_t value) {
    word.store(value, std::memory_order_release);  // Pairs with the other side's await.
    os::futex_wake(word);
  };
  const auto await = [](shm::Word& word, uint32_t value) {
    while (word.load(std::memory_order_acquire) != value) os::futex_wait(word, value - 1, kLong);
  };
  const Peer<shm::Word> peer([&](shm::Word& word) {
    for (uint32_t turn = 1;; turn += 2) {
      await(word, turn);
      pass(word, turn + 1);
    }
  });
  uint32_t turn = 0;
  time_trips(state, [&] {
    pass(*peer, ++turn);
    await(*peer, ++turn);
  });
}

void pipes(benchmark::State& state) {
  std::array<int, 2> down{};
  std::array<int, 2> up{};
  if (pipe(down.data()) != 0 || pipe(up.data()) != 0) return state.SkipWithError("no pipe");
  char byte = 0;
  const Peer<char> peer([&](char&) {
    while (read(down[0], &byte, 1) == 1 && write(up[1], &byte, 1) == 1) {
    }
  });
  time_trips(state, [&] {
    if (write(down[1], &byte, 1) != 1 || read(up[0], &byte, 1) != 1) std::abort();
  });
  for (const int fd : {down[0], down[1], up[0], up[1]}) close(fd);
}

void barrier(benchmark::State& state) {
  shm::Waiter waiter(os::usable_cores() < 2 ? shm::WaitStage::kYield : shm::WaitStage::kSpin);
  const auto await = [&](shm::BellWords& bell, auto&& ready) {
    if (waiter.spin_then_yield(ready)) return;
    while (!ready()) shm::Bell(bell).sleep(kLong, ready);
  };
  struct Shared {
    shm::Control control;
    shm::BellWords caller_bell;
  };
  const auto prepare = [](Shared& shared) { shm::initialize(shared.control); };
  const Peer<Shared> peer(prepare, [&](Shared& shared) {
    shm::CommandReader<int> commands(shared.control);
    for (shm::Arrival arrival(shared.control, shm::Bell(shared.caller_bell));; arrival.arrive(1)) {
      await(shared.control.worker_bell, [&] { return commands.ready(); });
      commands.pop();
    }
  });
  shm::CommandWriter<int> commands((*peer).control);
  shm::Barrier finished((*peer).control);
  time_trips(state, [&] {
    commands.push(0);
    finished.expect(1);
    shm::Bell((*peer).control.worker_bell).ring();
    await((*peer).caller_bell, [&] { return finished.has_news(); });
    finished.collect();
  });
}

BENCHMARK(barrier)->UseRealTime();
BENCHMARK(futex)->UseRealTime();
BENCHMARK(pipes)->UseRealTime();

}  // namespace
}  // namespace ringstep::bench
