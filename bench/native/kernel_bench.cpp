// The bare rate of the CartPole plug-in on one core, with no engine around it.
#include <benchmark/benchmark.h>
#include <dlfcn.h>

#include <cstdint>
#include <cstring>
#include <random>
#include <stdexcept>
#include <vector>

#include "ringstep/env.h"

namespace {

constexpr uint32_t kEnvs = 4096;
constexpr size_t kActionBatches = 16;

const ringstep_env& load_cartpole() {
  void* library = dlopen(RINGSTEP_ENVS_DIR "/CartPole-v1.so", RTLD_NOW);
  void* entry = library ? dlsym(library, "ringstep_env_entry") : nullptr;
  if (!entry) throw std::runtime_error(dlerror());
  return *reinterpret_cast<decltype(&ringstep_env_entry)>(entry)();
}

constexpr ringstep_host kHost{
    .size = sizeof(ringstep_host),
    .observation = [](const ringstep_host*, const ringstep_tensor*) {},
    .action = [](const ringstep_host*, const ringstep_tensor*) {},
    .fail = [](const ringstep_host*, int status, const char*) { return status; }};

class CartPoles {
 public:
  CartPoles(const char* precision, const char* simd) {
    ringstep_value items[] = {ringstep_make_string("precision", precision),
                              ringstep_make_string("simd", simd)};
    const ringstep_value config = ringstep_make_dict(nullptr, items, 2);
    if (table_.describe(&kHost, &config) != RINGSTEP_ENV_OK ||
        table_.create_many(&kHost, &config, 0, kEnvs, &group_, envs_.data()) != RINGSTEP_ENV_OK) {
      throw std::runtime_error("cannot create the envs");
    }
    for (uint64_t seed = 0; seed < kEnvs; ++seed) table_.reset(envs_[seed], &seed, nullptr);
    std::mt19937 random(0);
    for (int64_t& action : actions_) action = static_cast<int64_t>(random() % 2);
  }
  CartPoles(const CartPoles&) = delete;
  CartPoles& operator=(const CartPoles&) = delete;
  ~CartPoles() { table_.destroy_many(group_); }

  void step() {
    const void* const actions[] = {&actions_[steps_++ % kActionBatches * kEnvs]};
    void* const observations[] = {observations_.data()};
    const ringstep_transitions transitions{
        sizeof transitions, kEnvs,           mask_.data(),       actions,
        observations,       rewards_.data(), terminated_.data(), truncated_.data()};
    table_.step_many(group_, &transitions);
  }

  // Random actions never reach the time limit.
  void reset_fallen() {
    const uint8_t* const flags = terminated_.data();
    for (size_t env = 0; const void* found = std::memchr(flags + env, 1, kEnvs - env); ++env) {
      env = static_cast<const uint8_t*>(found) - flags;
      reset(env);
    }
  }

  void reset(size_t env) {
    void* const observations[] = {&observations_[env * 4]};
    table_.reset(envs_[env], nullptr, nullptr);
    table_.observe(envs_[env], observations);
  }

  // Masked envs cost the kernel as much as the others, and their poles stay up without resets.
  void mask_all() { mask_.assign(kEnvs, 0); }

 private:
  const ringstep_env& table_ = load_cartpole();
  void* group_ = nullptr;
  size_t steps_ = 0;
  std::vector<void*> envs_ = std::vector<void*>(kEnvs);
  std::vector<int64_t> actions_ = std::vector<int64_t>(kActionBatches * kEnvs);
  std::vector<float> observations_ = std::vector<float>(size_t{4} * kEnvs);
  std::vector<double> rewards_ = std::vector<double>(kEnvs);
  std::vector<uint8_t> mask_ = std::vector<uint8_t>(kEnvs, 1);
  std::vector<uint8_t> terminated_ = std::vector<uint8_t>(kEnvs);
  std::vector<uint8_t> truncated_ = std::vector<uint8_t>(kEnvs);
};

void cartpole_kernel(benchmark::State& state, const char* precision, const char* simd) {
  CartPoles envs(precision, simd);
  envs.mask_all();
  for ([[maybe_unused]] auto _ : state) envs.step();
  state.SetItemsProcessed(state.iterations() * kEnvs);
}

void cartpole_with_resets(benchmark::State& state, const char* precision, const char* simd) {
  CartPoles envs(precision, simd);
  for ([[maybe_unused]] auto _ : state) {
    envs.step();
    envs.reset_fallen();
  }
  state.SetItemsProcessed(state.iterations() * kEnvs);
}

void cartpole_reset(benchmark::State& state) {
  CartPoles envs("float64", "auto");
  size_t env = 0;
  for ([[maybe_unused]] auto _ : state) envs.reset((env += 23) % kEnvs);
}

BENCHMARK_CAPTURE(cartpole_kernel, float64, "float64", "auto");
BENCHMARK_CAPTURE(cartpole_kernel, float32, "float32", "auto");
BENCHMARK_CAPTURE(cartpole_kernel, float64_portable, "float64", "portable");
BENCHMARK_CAPTURE(cartpole_kernel, float32_portable, "float32", "portable");
BENCHMARK_CAPTURE(cartpole_with_resets, float64, "float64", "auto");
BENCHMARK_CAPTURE(cartpole_with_resets, float32, "float32", "auto");
BENCHMARK(cartpole_reset);

}  // namespace

BENCHMARK_MAIN();
