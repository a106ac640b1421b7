// A caller that steps at 1 kHz, under each way to wait, beside a bare spin at the same pace.
#include <fstream>

#include "ringstep/ringstep.hpp"
#include "round_trip.hpp"

namespace ringstep::bench {
namespace {

constexpr os::Duration kPeriod = std::chrono::milliseconds(1);
constexpr int kTrips = 1000;

Seconds time_on_core(int pid) {
  double nanoseconds = 0;
  std::ifstream("/proc/" + std::to_string(pid) + "/schedstat") >> nanoseconds;
  return Seconds(nanoseconds * 1e-9);
}

/// As time_trips, and reports the percentage of a core that the other process used. Between trips
/// the caller computes, as a controller does.
template <class Trip>
void time_paced(benchmark::State& state, int other, Trip&& trip) {
  os::Time tick = os::Clock::now();
  const auto paced = [&] {
    os::Time start = os::Clock::now();
    for (tick = std::max(tick + kPeriod, start); start < tick;) start = os::Clock::now();
    trip();
    return std::chrono::duration<float, std::micro>(os::Clock::now() - start).count();
  };
  for (int i = 0; i < 100; ++i) paced();
  const os::Time start = os::Clock::now();
  const Seconds used = time_on_core(other);
  std::vector<float> times;
  times.reserve(kTrips);
  for ([[maybe_unused]] auto iteration : state) times.push_back(paced());
  state.counters["load"] = 100 * (time_on_core(other) - used) / (os::Clock::now() - start);
  report_percentiles(state, times);
}

void paced_spin(benchmark::State& state) {
  BareSpin spin;
  time_paced(state, spin.pid(), [&] { spin.trip(); });
}

void paced_step(benchmark::State& state, Wait wait) {
  VectorEnv envs(Pool(EnvSource::native("ringstep/Probe-v0"), 1, {.wait = wait}));
  envs.reset();
  const std::vector<int64_t> actions(1);
  time_paced(state, envs.pool().worker_pids().at(0), [&] {
    const Batch batch = envs.step(actions);
    benchmark::DoNotOptimize(batch.observations<float>().back() + batch.rewards().back() +
                             batch.terminated().back());
  });
}

BENCHMARK(paced_spin)->UseRealTime()->Iterations(kTrips);
BENCHMARK_CAPTURE(paced_step, spin, Wait::kSpin)->UseRealTime()->Iterations(kTrips);
BENCHMARK_CAPTURE(paced_step, adaptive, Wait::kAdaptive)->UseRealTime()->Iterations(kTrips);
BENCHMARK_CAPTURE(paced_step, sleep, Wait::kSleep)->UseRealTime()->Iterations(kTrips);

}  // namespace
}  // namespace ringstep::bench

BENCHMARK_MAIN();
