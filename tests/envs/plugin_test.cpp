#include "ringstep/plugin.hpp"

#include "test_host.hpp"

namespace ringstep::envs::test {
namespace {

// Counts up from its index; actions above 0 throw.
class Counter {
 public:
  static inline int alive = 0;

  static void describe(plugin::Host host, const ringstep_value& config) {
    if (ringstep_find(&config, "bad_spec")) throw std::invalid_argument("in describe");
    host.observation(plugin::box({1}, 0, 9));
    host.action(plugin::discrete(4));
    host.rewards(2);
  }

  Counter(plugin::Host host, const ringstep_value& config, uint32_t index)
      : host_(host), index_(index) {
    if (ringstep_find(&config, "bad_env")) throw std::runtime_error("in the constructor");
    ++alive;
  }
  ~Counter() { --alive; }

  void reset(std::optional<uint64_t> seed, const ringstep_value*) {
    count_ = seed.value_or(index_);
  }

  void step(ringstep_transition& transition) {
    const int64_t action = *static_cast<const int64_t*>(transition.actions[0]);
    if (action == 1) throw std::invalid_argument("a bad action");
    if (action == 2) throw std::runtime_error("a fault");
    if (action == 3) throw 3;  // NOLINT(bugprone-std-exception-baseclass)
    host_.info(kInt("count", static_cast<int64_t>(++count_)));
    transition.reward[0] = 0.5;
    transition.terminated = 1;
  }

  void observe(void* const* observations) const noexcept {
    *static_cast<float*>(observations[0]) = static_cast<float>(count_);
  }

 private:
  plugin::Host host_;
  uint32_t index_;
  uint64_t count_ = 0;
};

TEST(Plugin, CallsReachTheClass) {
  {
    Envs envs(*ringstep_env_entry(), {}, 3);
    EXPECT_EQ(Counter::alive, 3);
    EXPECT_EQ(envs.action_spec.kind, RINGSTEP_DISCRETE);
    EXPECT_EQ(envs.action_spec.high, 3);
    EXPECT_EQ(envs.reward_count, 2U);
    EXPECT_EQ(envs.reset(2, {}), std::vector{2.0F});
    EXPECT_EQ(envs.reset(2, 7), std::vector{7.0F});
    EXPECT_EQ(envs.step(2, {0}), (Row{{8}, 0.5, true, false}));
    EXPECT_EQ(envs.info_keys, std::vector<std::string>{"count"});
  }
  EXPECT_EQ(Counter::alive, 0);
}

TEST(Plugin, MissingMembersLeaveTheirCallbacksNull) {
  EXPECT_EQ(ringstep_env_entry()->get, nullptr);
  EXPECT_EQ(ringstep_env_entry()->set, nullptr);
}

TEST(Plugin, ExceptionsBecomeStatuses) {
  const ringstep_env& table = *ringstep_env_entry();
  EXPECT_TRUE(refuses([&] { Envs(table, {kInt("bad_spec", 1)}); }, "in describe"));
  EXPECT_TRUE(
      refuses([&] { Envs(table, {kInt("bad_env", 1)}); }, "constructor", RINGSTEP_ENV_FAILED));
  Envs envs(table);
  envs.reset(0, {});
  EXPECT_TRUE(refuses([&] { envs.step(0, {1}); }, "a bad action"));
  EXPECT_TRUE(refuses([&] { envs.step(0, {2}); }, "a fault", RINGSTEP_ENV_FAILED));
  EXPECT_TRUE(refuses([&] { envs.step(0, {3}); }, "std::exception", RINGSTEP_ENV_FAILED));
}

}  // namespace
}  // namespace ringstep::envs::test

RINGSTEP_PLUGIN(ringstep::envs::test::Counter)
