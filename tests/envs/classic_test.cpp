#include <cmath>
#include <set>

#include "test_host.hpp"

namespace ringstep::envs::test {
namespace {

// tests/python/built_in/test_native_envs.py compares the episodes themselves with Gymnasium's.

TEST(Classic, SecondResetGoesOnWithNumpysStream) {
  // numpy.random.default_rng(seed).uniform(-0.05, 0.05, 8)[4:]
  const std::pair<uint64_t, Numbers> streams[] = {
      {0U, {0.031327023920027244, 0.04127555772777218, 0.010663577576717986, 0.022949656098399843}},
      {4294967296U,
       {-0.044138483985064564, -0.026359930470041915, 0.02878121978721647, -0.04996917596428485}},
      {18446744073709551615U,
       {-0.03710347654752584, -0.01811614897327126, 0.008947434737598473, -0.03173124138175269}},
  };
  Envs envs("CartPole-v1");
  for (const auto& [seed, expected] : streams) {
    envs.reset(0, seed);
    envs.reset(0, {});
    EXPECT_EQ(envs.get(0, "state"), expected);
  }
}

TEST(Classic, UnseededEnvsAllDiffer) {
  for (const char* id : {"CartPole-v1", "Quadrotor-v0"}) {
    std::set<std::vector<float>> starts;
    for (int group = 0; group < 2; ++group) {
      Envs envs(id, {}, 100);
      for (size_t env = 0; env < 100; ++env) starts.insert(envs.reset(env, {}));
    }
    EXPECT_EQ(starts.size(), 200U) << id;
  }
}

TEST(Classic, LastOfAMillionEnvsBehavesLikeALoneOne) {
  Envs many("CartPole-v1", {}, 1'000'000), one("CartPole-v1");
  EXPECT_EQ(many.reset(999'999, 3), one.reset(0, 3));
  EXPECT_EQ(many.step(999'999, {1}), one.step(0, {1}));
}

TEST(Classic, TimeLimitHasADefaultAndCanBeChangedOrRemoved) {
  const auto length = [](const Items& config) {
    Envs envs("Pendulum-v1", config);
    envs.reset(0, 0);
    int steps = 1;
    while (steps < 1000 && !envs.step(0, {0}).truncated) ++steps;
    return steps;
  };
  EXPECT_EQ(length({}), 200);
  EXPECT_EQ(length({ringstep_make_value("max_episode_steps", RINGSTEP_VALUE_NONE)}), 200);
  EXPECT_EQ(length({kInt("max_episode_steps", 1)}), 1);
  EXPECT_EQ(length({kInt("max_episode_steps", -1)}), 1000);
}

TEST(Classic, UprightCartPoleAcceleratesAsTheClosedFormSays) {
  Envs envs("CartPole-v1");
  EXPECT_TRUE(envs.get(0, "state").empty());
  envs.reset(0, 0);
  envs.set(0, "state", {0, 0, 0, 0});
  envs.step(0, {1});
  const double cart = 10 / (1 + 0.1 / 4);  // F / (M + m / 4)
  EXPECT_NEAR(envs.get(0, "state")[1], 0.02 * cart, 1e-15);
  EXPECT_NEAR(envs.get(0, "state")[3], 0.02 * -0.75 * cart / 0.5, 1e-15);
}

TEST(Classic, UndrivenAcrobotKeepsItsEnergy) {
  Envs envs("Acrobot-v1");
  envs.reset(0, 0);
  envs.set(0, "dt", {0.005});
  envs.set(0, "state", {1, -0.7, 0, 0.5});
  const auto energy = [&] {
    const Numbers s = envs.get(0, "state");
    const double c = std::cos(s[1]);
    return ((3.5 + c) * s[2] * s[2] + (2.5 + c) * s[2] * s[3] + 1.25 * s[3] * s[3]) / 2 -
           9.8 * (1.5 * std::cos(s[0]) + 0.5 * std::cos(s[0] + s[1]));
  };
  const double before = energy();
  for (int step = 0; step < 200; ++step) envs.step(0, {1});
  EXPECT_LT(envs.get(0, "state")[0], 0.5);
  EXPECT_NEAR(energy(), before, 1e-7);
}

TEST(Classic, CarsStopAtTheWallAndFinishAtTheGoal) {
  for (const char* id : {"MountainCar-v0", "MountainCarContinuous-v0"}) {
    Envs envs(id);
    envs.reset(0, 0);
    envs.set(0, "state", {-1.19, -0.05});
    EXPECT_EQ(envs.step(0, {0}).observation, (std::vector{-1.2F, 0.0F})) << id;
    envs.set(0, "state", {0.49, 0.05});
    EXPECT_TRUE(envs.step(0, {0}).terminated) << id;
  }
}

TEST(Classic, ANanActionSpoilsOnlyItsOwnEnv) {
  Envs group("Pendulum-v1", {}, 2), alone("Pendulum-v1");
  group.reset(0, 0);
  group.reset(1, 1);
  alone.reset(0, 1);
  const std::vector<Row> rows = group.step_many({NAN, 1}, {1, 1});
  EXPECT_TRUE(std::isnan(rows[0].reward));
  EXPECT_EQ(rows[1], alone.step(0, {1}));
}

TEST(Probe, ShowsItsStepCountAndNeverEnds) {
  EXPECT_EQ(Envs("Probe-v0").observation_spec.shape[0], 1);
  Envs envs("Probe-v0", {kInt("size", 3)});
  envs.reset(0, {});
  envs.step(0, {0});
  EXPECT_EQ(envs.step(0, {1}), (Row{{2, 2, 2}, 0, false, false}));
  EXPECT_EQ(envs.reset(0, {}), std::vector<float>(3));
}

}  // namespace
}  // namespace ringstep::envs::test
