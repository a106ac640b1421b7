// A step of one do-nothing env on one worker, as in step_bench.cpp, but through the C API.
#include "ringstep/ringstep.h"
#include "round_trip.hpp"

namespace ringstep::bench {
namespace {

constexpr const char* kProbe = "ringstep/Probe-v0";
constexpr int64_t kAction = 0;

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

BENCHMARK(c_step)->UseRealTime();

}  // namespace
}  // namespace ringstep::bench
