// Timing of single round trips, and the bare mechanisms to compare them with.
#pragma once

#include <benchmark/benchmark.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <vector>

#include "shm/layout.hpp"
#include "shm/waiter.hpp"

namespace ringstep::bench {

inline void report_percentiles(benchmark::State& state, std::vector<float>& times) {
  std::ranges::sort(times);
  state.counters["p50"] = times[times.size() / 2];
  state.counters["p99"] = times[times.size() * 99 / 100];
  state.counters["p99.9"] = times[times.size() * 999 / 1000];
}

/// Times each call, one reading of the clock included, and reports percentiles in microseconds.
template <class Trip>
void time_trips(benchmark::State& state, Trip&& trip) {
  // The scheduler needs a moment to give two new processes a core each.
  for (const auto end = os::Clock::now() + std::chrono::milliseconds(50); os::Clock::now() < end;) {
    trip();
  }
  std::vector<float> times(static_cast<size_t>(state.max_iterations));
  size_t count = 0;
  os::Time last = os::Clock::now();
  for ([[maybe_unused]] auto iteration : state) {
    trip();
    const os::Time now = os::Clock::now();
    times[count++] = std::chrono::duration<float, std::micro>(now - last).count();
    last = now;
  }
  report_percentiles(state, times);
}

/// A T that a forked process shares, and that process, which runs `echo(T&)` until this ends.
template <class T>
class Peer {
 public:
  template <class Prepare, class Echo>
  Peer(Prepare&& prepare, Echo&& echo)
      : shared_(new (mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                          -1, 0)) T{}) {
    prepare(*shared_);
    pid_ = fork();
    if (pid_ < 0) throw std::runtime_error("cannot fork");
    if (pid_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    echo(*shared_);
    _exit(0);
  }
  template <class Echo>
  explicit Peer(Echo echo) : Peer([](T&) {}, echo) {}
  Peer(const Peer&) = delete;
  ~Peer() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
    munmap(shared_, sizeof(T));
  }

  T& operator*() const { return *shared_; }
  pid_t pid() const { return pid_; }

 private:
  T* shared_;
  pid_t pid_;
};

/// The floor: two processes spin on one word, and take turns to add 1.
class BareSpin {
 public:
  void trip() {
    (*peer_).store(++turn_, std::memory_order_release);  // Pairs with the other side's await.
    await(*peer_, ++turn_);
  }
  pid_t pid() const { return peer_.pid(); }

 private:
  static void await(shm::Word& word, uint32_t value) {
    while (word.load(std::memory_order_acquire) != value) os::relax_core();
  }
  static void echo(shm::Word& word) {
    for (uint32_t turn = 1;; turn += 2) {
      await(word, turn);
      word.store(turn + 1, std::memory_order_release);  // Pairs with the other side's await.
    }
  }

  Peer<shm::Word> peer_{echo};
  uint32_t turn_ = 0;
};

inline void bare_spin(benchmark::State& state) {
  BareSpin spin;
  time_trips(state, [&] { spin.trip(); });
}

}  // namespace ringstep::bench
