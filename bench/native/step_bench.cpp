// A whole step of do-nothing native envs, by envs, workers and observation size.
#include "ringstep/ringstep.hpp"
#include "round_trip.hpp"

namespace ringstep::bench {
namespace {

void step(benchmark::State& state) {
  const auto size = static_cast<uint32_t>(state.range(0));
  const Value config = Value::Dict{{"size", state.range(2) / 4}};
  VectorEnv envs(Pool(EnvSource::native("ringstep/Probe-v0", config), size,
                      {.num_workers = static_cast<uint32_t>(state.range(1))}));
  envs.reset();
  const std::vector<int64_t> actions(size);
  time_trips(state, [&] {
    // A result has not arrived until it is in the caller's cache.
    const Batch batch = envs.step(actions);
    benchmark::DoNotOptimize(batch.observations<float>().back() + batch.rewards().back() +
                             batch.terminated().back());
  });
}

BENCHMARK(bare_spin)->UseRealTime();
BENCHMARK(step)
    ->UseRealTime()
    ->ArgNames({"envs", "workers", "bytes"})
    ->Args({1, 1, 4})
    ->Args({1, 1, 1024})
    ->Args({1, 1, 28224})
    ->ArgsProduct({{16, 1024}, {1, 2}, {4, 1024}})
    ->Args({16, 2, 28224})
    ->Args({16, 16, 4});

}  // namespace
}  // namespace ringstep::bench

BENCHMARK_MAIN();
