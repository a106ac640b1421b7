// What the C API adds to a step: one do-nothing env on one worker, through each API.
#include "ringstep/ringstep.h"
#include "ringstep/ringstep.hpp"
#include "round_trip.hpp"

namespace ringstep::bench {
namespace {

constexpr const char* kProbe = "ringstep/Probe-v0";
constexpr int64_t kAction = 0;

void cpp_step(benchmark::State& state) {
  VectorEnv envs(Pool(EnvSource::native(kProbe), 1, {.num_workers = 1}));
  // As in C, each batch is held until the next has come.
  Batch batch = envs.reset();
  const Actions actions(&kAction, DType::kInt64, 1);
  time_trips(state, [&] {
    batch = envs.step(actions);
    benchmark::DoNotOptimize(batch.observations<float>()[0] + batch.rewards()[0] +
                             batch.terminated()[0]);
  });
}

void check(int status) {
  if (status != RINGSTEP_OK) throw std::runtime_error(ringstep_error_message());
}

void c_step(benchmark::State& state) {
  const ringstep_options options{.size = sizeof options, .num_workers = 1};
  ringstep_pool* pool = nullptr;
  ringstep_vector* envs = nullptr;
  ringstep_batch batch{.size = sizeof batch};
  check(ringstep_pool_open(kProbe, 1, &options, &pool));
  check(ringstep_vector_new(pool, RINGSTEP_NEXT_STEP, &envs));
  check(ringstep_vector_reset(envs, nullptr, nullptr, 0, &batch));
  const ringstep_actions actions{sizeof actions, &kAction, 1, RINGSTEP_INT64};
  time_trips(state, [&] {
    check(ringstep_vector_step(envs, &actions, 1, &batch));
    benchmark::DoNotOptimize(*static_cast<float*>(batch.observations) + batch.rewards[0] +
                             batch.terminated[0]);
  });
  ringstep_batch_release(&batch);
  ringstep_vector_free(envs);
  ringstep_pool_free(pool);
}

BENCHMARK(cpp_step)->UseRealTime();
BENCHMARK(c_step)->UseRealTime();

}  // namespace
}  // namespace ringstep::bench

BENCHMARK_MAIN();
