#include <cmath>

#include "test_host.hpp"

namespace ringstep::envs::test {
namespace {

TEST(Config, EveryEnvRefusesUnknownKeysAndRendering) {
  for (const char* id : {"Probe-v0", "CartPole-v1", "Pendulum-v1", "Acrobot-v1", "MountainCar-v0",
                         "MountainCarContinuous-v0", "Quadrotor-v0"}) {
    EXPECT_TRUE(refuses([&] { Envs(id, {kInt("colour", 1)}); }, "unknown keyword \"colour\""));
    EXPECT_TRUE(refuses([&] { Envs(id, {kString("render_mode", "human")}); }, "must be None"));
    EXPECT_NO_THROW(Envs(id, {ringstep_make_value("render_mode", RINGSTEP_VALUE_NONE)}));
  }
}

TEST(Config, BadValuesSayWhatIsExpected) {
  const std::tuple<const char*, ringstep_value, const char*> cases[] = {
      {"CartPole-v1", kString("precision", "half"), R"(precision must be "float64" or "float32")"},
      {"CartPole-v1", kInt("simd", 1), R"(simd must be "auto" or "portable")"},
      {"CartPole-v1", kInt("max_episode_steps", 0), "an integer from 1"},
      {"CartPole-v1", kFloat("max_episode_steps", 2.5), "an integer from 1"},
      {"CartPole-v1", kInt("sutton_barto_reward", 2), "sutton_barto_reward must be True or False"},
      {"Pendulum-v1", kString("g", "ten"), "g must be a number"},
      {"Pendulum-v1", kFloat("g", INFINITY), "g must be finite"},
      {"Probe-v0", kInt("size", 0), "size must be an integer from 1"},
      {"Quadrotor-v0", kFloat("mass", 0), "mass must be above 0"},
      {"Quadrotor-v0", kFloat("inertia", 1), "inertia must be 3 numbers"},
  };
  for (const auto& bad : cases) {
    EXPECT_TRUE(refuses([&] { Envs(std::get<0>(bad), {std::get<1>(bad)}); }, std::get<2>(bad)));
  }
}

TEST(Config, ARefusedParameterOrOptionChangesNothing) {
  Envs envs("CartPole-v1");
  const std::vector<float> start = envs.reset(0, 0);
  EXPECT_TRUE(refuses([&] { envs.set(0, "length", {-1.0}); }, "length must be above 0"));
  EXPECT_TRUE(refuses([&] { envs.set(0, "state", {1, 2}); }, "state must be 4 numbers"));
  EXPECT_TRUE(refuses([&] { envs.set(0, "state", {1, 2, 3, NAN}); }, "not NaN"));
  EXPECT_TRUE(
      refuses([&] { envs.set_value(0, "precision", kString(nullptr, "float32")); }, "fixed"));
  EXPECT_TRUE(refuses([&] { envs.reset(0, {}, {kFloat("low", 1)}); }, "above high"));
  EXPECT_EQ(envs.get(0, "length"), Numbers{0.5});
  EXPECT_EQ(envs.observe(0), start);
}

TEST(Config, UnknownParametersHaveTheirOwnStatus) {
  for (const char* id : {"CartPole-v1", "Quadrotor-v0"}) {
    Envs envs(id);
    EXPECT_TRUE(refuses([&] { envs.get(0, "colour"); }, "", RINGSTEP_ENV_UNKNOWN));
    EXPECT_TRUE(refuses([&] { envs.set(0, "colour", {1.0}); }, "", RINGSTEP_ENV_UNKNOWN));
  }
}

}  // namespace
}  // namespace ringstep::envs::test
