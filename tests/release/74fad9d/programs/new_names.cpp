// Uses every C++ name that this release added outside the namespace `internal`. Each header comes
// before those that include it, and is used at once, so it must still declare its own names.
// The program is its own worker.
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#define CHECK(...) check(__VA_ARGS__, #__VA_ARGS__, __LINE__)

static void check(bool passed, const char* condition, int line) {
  if (passed) return;
  std::fprintf(stderr, "line %d: %s\n", line, condition);
  std::exit(EXIT_FAILURE);
}

/// Compares the type too, since programs bind results to it.
template <class Expected, class Actual>
static bool is(const Actual& actual, const Expected& expected) {
  static_assert(std::is_same_v<Actual, Expected>);
  return actual == expected;
}

template <class T>
static bool has(std::span<T> actual, const std::vector<T>& expected) {
  return std::ranges::equal(actual, expected);
}

#include <ringstep/engine/options.hpp>

using namespace ringstep;

static void options() {
  static_assert(static_cast<int>(Wait::kAdaptive) == 0 && static_cast<int>(Wait::kSpin) == 1 &&
                static_cast<int>(Wait::kSleep) == 2);
  const PoolOptions defaults;
  CHECK(is(defaults.close_timeout, Timeout(Seconds(300))) && is(defaults.wait, Wait::kAdaptive));
  const PoolOptions in_order{1, {}, 0, true, nullptr, nullptr, Seconds(7), Wait::kSpin};
  CHECK(in_order.close_timeout == Seconds(7) && in_order.wait == Wait::kSpin);
}

#include <ringstep/engine/error.hpp>

struct Reworded : EnvError {
  explicit Reworded(const EnvError& first) : EnvError(first, "other words") {}
};

static void errors() {
  const Reworded error(EnvError(2, "step", {"t", "m", "b", "e"}));
  CHECK(error.what() == std::string("other words") && error.env_index() == 2U);
}

template <class Call>
static bool throws(ErrorCode code, const Call& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.code() == code;
  }
  return false;
}

#include <ringstep/plugin.hpp>

/// A total that starts at the seed, or at 0, and gains each action. Its episode ends at 100.
class Adder {
 public:
  static constexpr const char* kStateName = "Adder 1";

  static void describe(plugin::Host host, const ringstep_value& /*config*/) {
    host.observation(plugin::box({}, 0, 1000, RINGSTEP_INT64));
    host.action(plugin::discrete(100));
  }
  Adder(plugin::Host host, const ringstep_value& /*config*/, uint32_t /*index*/) : host_(host) {}

  void reset(std::optional<uint64_t> seed, const ringstep_value* /*options*/) {
    total_ = static_cast<int64_t>(seed.value_or(0));
  }
  void step(ringstep_transition& transition) {
    const int64_t amount = *static_cast<const int64_t*>(transition.actions[0]);
    host_.info(ringstep_make_int("before", total_));
    total_ += amount;
    *transition.reward = static_cast<double>(amount);
    transition.terminated = total_ >= 100;
  }
  void observe(void* const* observations) const noexcept {
    *static_cast<int64_t*>(observations[0]) = total_;
  }
  void save() { host_.state(&total_, sizeof total_); }
  void load(std::string_view state) {
    CHECK(state.size() == sizeof total_);
    std::memcpy(&total_, state.data(), sizeof total_);
  }

 private:
  plugin::Host host_;
  int64_t total_ = 0;
};

#include <ringstep/engine/snapshot.hpp>

static Snapshot through_bytes_and_a_file(const Snapshot& saved, const std::filesystem::path& path) {
  const std::string bytes = saved.to_bytes();
  Snapshot::from_bytes(bytes).save(path);
  Snapshot loaded = Snapshot::load(path);
  CHECK(is(loaded.to_bytes(), bytes) && is(loaded.env_ids(), std::vector<uint32_t>{0, 1}));
  std::filesystem::remove(path);
  CHECK(throws(ErrorCode::kResource, [&] { Snapshot::load(path); }));
  CHECK(throws(ErrorCode::kInvalidArgument, [&] { Snapshot::from_bytes(bytes.substr(0, 40)); }));
  return loaded;
}

#include <ringstep/engine/rollout.hpp>

static void check_rollout(const Rollout& rollout) {
  const RolloutOptions defaults;
  CHECK(is<const Snapshot*>(defaults.start, nullptr) && is(defaults.infos, false));

  CHECK(is<uint32_t>(rollout.steps(), 3) && is<uint32_t>(rollout.num_envs(), 2));
  CHECK(has<int64_t>(rollout.observations<int64_t>(), {10, 11, 11, 13, 14, 0, 19, 6}));
  const std::span<std::byte> bytes = rollout.observation_bytes();
  CHECK(bytes.size() == rollout.observations<int64_t>(0).size_bytes());
  CHECK(bytes.data() == rollout.observation_bytes(0).data());
  CHECK(has<double>(rollout.rewards(), {1, 2, 3, 90, 5, 6}));
  CHECK(has<uint8_t>(rollout.terminated(), {0, 0, 0, 1, 0, 0}));
  CHECK(has<uint8_t>(rollout.truncated(), {0, 0, 0, 0, 0, 0}));
  const Batch batch = rollout.step(1);
  CHECK(has<int64_t>(batch.observations<int64_t>(), {14, 0}));
  CHECK(batch.info(0)["before"].number() == 11);
  CHECK(throws(ErrorCode::kInvalidArgument, [&] { rollout.step(3); }));
  CHECK(throws(ErrorCode::kInvalidArgument, [&] { rollout.observations<float>(); }));
}

#include <ringstep/engine/vector_env.hpp>

static bool totals_are(const Batch& batch, const std::vector<int64_t>& totals) {
  return has(batch.observations<int64_t>(), totals);
}

static VectorEnv adders(const std::string& program, Wait wait) {
  const PoolOptions options{.num_workers = 1, .close_timeout = Seconds(60), .wait = wait};
  return VectorEnv(Pool(EnvSource::executable({program, "serve"}), 2, options),
                   AutoresetMode::kSameStep);
}

static void vector_envs(const std::string& program) {
  const std::vector<uint32_t> both{0, 1}, second{1};
  VectorEnv envs = adders(program, Wait::kAdaptive);
  envs.reset({.seed = 10});
  const Snapshot all = through_bytes_and_a_file(envs.snapshot(), program + ".snapshot");
  const Snapshot one = envs.snapshot(second);
  CHECK(one.env_ids() == second && totals_are(envs.restore(one, both), {11, 11}));

  VectorEnv other = adders(program, Wait::kSleep);
  CHECK(totals_are(other.restore(all), {10, 11}));
  const std::vector<int64_t> amounts{1, 2, 3, 90, 5, 6};
  const std::array<Actions, 1> tensors{amounts};
  check_rollout(other.rollout(amounts, 3, {.infos = true}));
  check_rollout(other.rollout(std::span<const Actions>(tensors), 3, {&all, true}));
  CHECK(other.rollout(amounts, 3).observations<int64_t>()[0] == 19);
  CHECK(other.rollout(std::span<const Actions>(tensors), 3).observations<int64_t>()[0] == 28);
  CHECK(totals_are(other.rollout(amounts, 3, {.start = &one}).step(0), {12, 13}));

  static_assert(std::is_same_v<decltype(other.rollout_wait()), Rollout>);
  CHECK(throws(ErrorCode::kNotPending, [&] { other.rollout_wait(Seconds(0)); }));
}

#include <ringstep/ringstep.h>

#include <ringstep/ringstep.hpp>

int main(int argc, char** argv) {
  if (argc > 1) return ringstep_serve(plugin::table<Adder>());
  options();
  errors();
  vector_envs(argv[0]);
  std::puts("passed");
}
