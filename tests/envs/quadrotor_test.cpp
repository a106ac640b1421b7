#include <cmath>

#include "test_host.hpp"

namespace ringstep::envs::test {
namespace {

constexpr double kMass = 0.5, kGravity = 9.81, kMaxThrust = 2.5, kIxx = 0.0025, kIzz = 0.0045;
enum { kX, kY, kZ, kVx, kVy, kVz, kQw, kQx, kQy, kQz, kWx, kWy, kWz };

// It starts level and at rest at the origin, without drag.
class Quadrotor : public testing::Test {
 protected:
  Quadrotor() { envs.reset(0, 0, {kFloat("spread", 0)}); }

  Numbers fly(const Numbers& action, int milliseconds) {
    for (int step = 0; step < milliseconds; ++step) last = envs.step(0, action);
    return envs.get(0, "state");
  }

  Envs envs{"Quadrotor-v0", {kFloat("drag", 0), kInt("max_episode_steps", 2000)}};
  Row last;
};

TEST_F(Quadrotor, FallsOnAParabolaUntilItIsTooFar) {
  EXPECT_NEAR(fly({0, 0, 0, 0}, 1000)[kZ], -kGravity / 2, 1e-11);
  EXPECT_FALSE(last.terminated);
  fly({0, 0, 0, 0}, 10);
  EXPECT_TRUE(last.terminated);
}

TEST_F(Quadrotor, DragLimitsTheFall) {
  envs.set(0, "drag", {2.0});
  EXPECT_NEAR(fly({0, 0, 0, 0}, 500)[kVz], kMass * kGravity / 2 * std::expm1(-2 / kMass * 0.5),
              1e-10);
}

TEST_F(Quadrotor, HoversUntilTheTimeLimitWhenThrustEqualsWeight) {
  envs.set(0, "max_thrust", {kMass * kGravity / 2});
  EXPECT_NEAR(fly({0.5, 0.5, 0.5, 0.5}, 1999)[kZ], 0, 1e-12);
  EXPECT_DOUBLE_EQ(last.reward, 1);
  EXPECT_FALSE(last.truncated);
  fly({0.5, 0.5, 0.5, 0.5}, 1);
  EXPECT_TRUE(last.truncated);
}

TEST_F(Quadrotor, ClippedThrustFollowsTheTilt) {
  envs.set(0, "state", {0, 0, 0, 0, 0, 0, std::cos(0.15), 0, std::sin(0.15), 0, 0, 0, 0});
  const Numbers state = fly({1, 2, 3, 4}, 100);
  EXPECT_NEAR(state[kVx], 0.1 * 4 * kMaxThrust / kMass * std::sin(0.3), 1e-12);
  EXPECT_NEAR(state[kVz], 0.1 * (4 * kMaxThrust / kMass * std::cos(0.3) - kGravity), 1e-12);
}

TEST_F(Quadrotor, EachPairOfRotorsTurnsItAboutOneAxis) {
  const double tilt = 2 * kMaxThrust * 0.17 / std::sqrt(2) / kIxx;
  const double accelerations[] = {tilt, tilt, 2 * kMaxThrust * 0.016 / kIzz};
  const Numbers pairs[] = {{1, 1, 0, 0}, {0, 1, 1, 0}, {1, 0, 1, 0}};
  for (int axis = 0; axis < 3; ++axis) {
    envs.reset(0, 0, {kFloat("spread", 0)});
    const Numbers state = fly(pairs[axis], 100);
    EXPECT_NEAR(state[kWx + axis], accelerations[axis] * 0.1, 1e-10);
    EXPECT_NEAR(state[kQx + axis], std::sin(accelerations[axis] * 0.1 * 0.1 / 4), 1e-8);
  }
}

TEST_F(Quadrotor, PrecessesLikeAFreeSymmetricTop) {
  envs.set(0, "state", {0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 2, 0, 5});
  const Numbers s = fly({0, 0, 0, 0}, 700);
  const double phase = (kIzz - kIxx) / kIxx * 5 * 0.7;
  EXPECT_NEAR(s[kWx], 2 * std::cos(phase), 1e-9);
  EXPECT_NEAR(s[kWy], 2 * std::sin(phase), 1e-9);
  // The angular momentum about the world's z stays as it began.
  const double momentum = 2 * (s[kQx] * s[kQz] - s[kQw] * s[kQy]) * kIxx * s[kWx] +
                          2 * (s[kQy] * s[kQz] + s[kQw] * s[kQx]) * kIxx * s[kWy] +
                          (1 - 2 * (s[kQx] * s[kQx] + s[kQy] * s[kQy])) * kIzz * s[kWz];
  EXPECT_NEAR(momentum, kIzz * 5, 1e-11);
}

TEST_F(Quadrotor, SeedsRepeat) {
  const std::vector<float> first = envs.reset(0, 4);
  EXPECT_NE(envs.reset(0, {}), first);
  EXPECT_EQ(envs.reset(0, 4), first);
}

TEST_F(Quadrotor, RefusesANanActionAndAZeroQuaternion) {
  EXPECT_TRUE(refuses([&] { envs.step(0, {0, NAN, 0, 0}); }, "NaN"));
  EXPECT_TRUE(refuses([&] { envs.set(0, "state", Numbers(13)); }, "quaternion"));
}

}  // namespace
}  // namespace ringstep::envs::test
