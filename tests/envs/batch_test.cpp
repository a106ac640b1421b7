#include <random>

#include "test_host.hpp"

namespace ringstep::envs::test {
namespace {

struct Case {
  const char* id;
  const char* parameter;  // one that changes the trajectory when it is 0.05
  const char* precision;
};

std::ostream& operator<<(std::ostream& out, const Case& c) {
  return out << c.id << "/" << c.precision;
}

class Batch : public testing::TestWithParam<Case> {
 protected:
  static Items config(const char* simd = "auto") {
    return {kString("precision", GetParam().precision), kString("simd", simd),
            kInt("max_episode_steps", 25)};
  }

  // Steps `batched` under random masks and `reference(env)`, which says where the twin of an env
  // is, one env at a time.
  template <class Reference>
  static void expect_same_bits(Envs& batched, size_t count, Reference reference) {
    std::mt19937 random(1);
    for (size_t env = 0; env < count; ++env) {
      const auto [twins, twin] = reference(env);
      ASSERT_EQ(batched.reset(env, env), twins->reset(twin, env));
    }
    const ringstep_tensor& spec = batched.action_spec;
    for (int step = 0; step < 40; ++step) {
      Numbers actions(count);
      std::vector<uint8_t> mask(count);
      for (size_t env = 0; env < count; ++env) {
        actions[env] = spec.kind == RINGSTEP_DISCRETE
                           ? static_cast<double>(random() % static_cast<unsigned>(spec.high + 1))
                           : std::uniform_real_distribution(-3.0, 3.0)(random);
        mask[env] = random() % 5 != 0;
      }
      const std::vector<Row> rows = batched.step_many(actions, mask);
      for (size_t env = 0; env < count; ++env) {
        const auto [twins, twin] = reference(env);
        if (mask[env]) {
          ASSERT_EQ(rows[env], twins->step(twin, {actions[env]})) << "env " << env;
        }
        ASSERT_EQ(batched.get(env, "state"), twins->get(twin, "state")) << "env " << env;
        if (mask[env] && (rows[env].terminated || rows[env].truncated)) {
          ASSERT_EQ(batched.reset(env, {}), twins->reset(twin, {}));
        }
      }
    }
  }
};

TEST_P(Batch, EqualsSingleStepsForAnySizeAndPlace) {
  for (const uint32_t count : {1, 7, 32, 275}) {
    Envs batched(GetParam().id, config(), count), singles(GetParam().id, config(), count + 2);
    expect_same_bits(batched, count, [&](size_t env) { return std::pair(&singles, count - env); });
  }
}

TEST_P(Batch, PortableCodeGivesTheSameBits) {
  Envs portable(GetParam().id, config("portable"), 37), best(GetParam().id, config(), 37);
  EXPECT_EQ(portable.get_text(0, "simd"), "portable");
#ifdef __x86_64__
  EXPECT_EQ(best.get_text(0, "simd"), __builtin_cpu_supports("avx2") ? "avx2" : "portable");
#endif
  expect_same_bits(portable, 37, [&](size_t env) { return std::pair(&best, env); });
}

TEST_P(Batch, ParametersBelongToOneEnvUntilAllAgree) {
  constexpr uint32_t kCount = 261;
  const auto [id, parameter, precision] = GetParam();
  Envs mixed(id, config(), kCount), plain(id, config(), kCount), changed(id, config(), kCount);
  for (size_t env = 0; env < kCount; ++env) changed.set(env, parameter, {0.05});
  for (size_t env = 0; env < kCount; env += 3) mixed.set(env, parameter, {0.05});
  expect_same_bits(mixed, kCount,
                   [&](size_t env) { return std::pair(env % 3 == 0 ? &changed : &plain, env); });

  for (size_t env = 0; env < kCount; ++env) mixed.set(env, parameter, {0.05});
  expect_same_bits(mixed, kCount, [&](size_t env) { return std::pair(&changed, env); });
  EXPECT_EQ(mixed.get(kCount - 1, parameter), Numbers{0.05});

  plain.reset(0, 0);
  changed.reset(0, 0);
  EXPECT_NE(plain.step(0, {1}), changed.step(0, {1}));
}

std::vector<Case> cases() {
  std::vector<Case> all;
  for (const char* precision : {"float64", "float32"}) {
    all.insert(all.end(), {{"CartPole-v1", "length", precision},
                           {"Pendulum-v1", "g", precision},
                           {"Acrobot-v1", "torque_noise_max", precision},
                           {"MountainCar-v0", "gravity", precision},
                           {"MountainCarContinuous-v0", "power", precision}});
  }
  return all;
}

INSTANTIATE_TEST_SUITE_P(Classic, Batch, testing::ValuesIn(cases()));

}  // namespace
}  // namespace ringstep::envs::test
