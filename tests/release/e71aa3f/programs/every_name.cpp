// Uses every C++ name that the release installed outside the namespace `internal`. Each header
// comes before those that include it, and is used at once, so it must still declare its own names.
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

template <class... Enum>
constexpr bool numbered_in_order(Enum... values) {
  int next = 0;
  return ((static_cast<int>(values) == next++) && ...);
}

#include <ringstep/engine/dtype.hpp>

using namespace ringstep;

static void dtypes() {
  using enum DType;
  static_assert(numbered_in_order(kBool, kInt8, kInt16, kInt32, kInt64, kUInt8, kUInt16, kUInt32,
                                  kUInt64, kFloat16, kFloat32, kFloat64));
  static_assert(kDTypeCount >= 12 && size_of(kFloat16) == 2 && dtype_of<uint16_t>() == kUInt16);
  CHECK(std::strcmp(name_of(kFloat32), "float32") == 0);
}

#include <ringstep/engine/autoreset_mode.hpp>

static_assert(numbered_in_order(AutoresetMode::kNextStep, AutoresetMode::kSameStep,
                                AutoresetMode::kDisabled));

#include <ringstep/engine/error.hpp>

static void errors() {
  using enum ErrorCode;
  static_assert(numbered_in_order(kInvalidArgument, kNeedsReset, kPending, kNotPending, kClosed,
                                  kConcurrent, kEnv, kWorkerDied, kTimeout, kCorrupt, kResource));
  static_assert(std::is_convertible_v<Error*, std::runtime_error*>);
  const Error error(kClosed, "shut");
  CHECK(is(error.code(), kClosed) && !error.env_index() && error.what() == std::string("shut"));
  CHECK(is(Error(kTimeout, "late", 3).env_index(), std::optional<uint32_t>(3)));

  const EnvFailure named{.type = "t", .message = "m", .traceback = "b", .exception = "e"};
  const EnvError failed(2, "step", {"t", "m", "b", "e"});
  const EnvFailure& failure = failed.failure();
  CHECK(is(failure.type, named.type) && is(failure.message, named.message));
  CHECK(is(failure.traceback, named.traceback) && is(failure.exception, named.exception));
  CHECK(is(failed.operation(), std::string("step")) && failed.env_index() == 2U);
  CHECK(static_cast<const Error&>(failed).code() == kEnv);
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

#include <ringstep/engine/actions.hpp>

static void actions() {
  const std::vector<float> numbers{1, 2, 3};
  for (const Actions& each :
       std::array<Actions, 2>{numbers, Actions(numbers.data(), DType::kFloat32, 3)}) {
    CHECK(is<const void*>(each.data, numbers.data()));
    CHECK(is(each.dtype, DType::kFloat32) && is<size_t>(each.count, 3));
  }
  static_assert(std::is_convertible_v<std::span<const int>, Actions>);
}

#include <ringstep/engine/value.hpp>

static void values() {
  // A program that visits each alternative would not compile with one more.
  static_assert(std::is_same_v<Value::Variant,
                               std::variant<std::monostate, bool, int64_t, double, std::string,
                                            Value::Bytes, Value::Array, Value::List, Value::Dict>>);
  static_assert(std::is_same_v<Value::List, std::vector<Value>>);
  static_assert(std::is_same_v<Value::Dict, std::vector<std::pair<std::string, Value>>>);
  const Value::Bytes bytes{.data = "ab"};
  const Value::Array array{.dtype = DType::kUInt8, .shape = {2}, .data = "ab"};
  CHECK(bytes == Value::Bytes{"ab"} && array == Value::Array{DType::kUInt8, {2}, "ab"});

  const Value::List all{Value(), true, 3, 0.5, "a", bytes, array, Value::List{}, Value::Dict{}};
  for (size_t i = 0; i < all.size(); ++i) CHECK(all[i].variant().index() == i);
  CHECK(all[0].is_none() && all[1].is<bool>() && all[2].as<int64_t>() == 3);
  CHECK(is(all[3].number(), 0.5) && all[4] == Value(std::string("a")) && all[2] != all[3]);
  const Value dict = Value::Dict{{"key", 7U}};
  CHECK(dict["key"].number() == 7 && dict.find("key") == &dict["key"] && !dict.find("other"));
  CHECK(throws(ErrorCode::kInvalidArgument, [&] { dict.as<double>(); }));
}

#include <ringstep/engine/spec.hpp>

static void specs() {
  static_assert(numbered_in_order(TensorKind::kBox, TensorKind::kDiscrete, TensorKind::kBinary));
  CHECK(TensorSpec().dtype == DType::kFloat32 && TensorSpec().kind == TensorKind::kBox);
  CHECK(!Spec().uncast_actions && Spec().reward_count() == 1);
  const TensorSpec named{.name = "n",
                         .dtype = DType::kInt16,
                         .kind = TensorKind::kDiscrete,
                         .shape = {2, 3},
                         .low = {1},
                         .high = {4}};
  const TensorSpec listed{"n", DType::kInt16, TensorKind::kDiscrete, {2, 3}, {1}, {4}};
  for (const TensorSpec& each : {named, listed}) {
    CHECK(is(each.name, std::string("n")) && is(each.shape, std::vector<int64_t>{2, 3}));
    CHECK(is(each.low, std::vector{1.0}) && is(each.high, std::vector{4.0}));
    CHECK(is<size_t>(each.count(), 6) && is<size_t>(each.bytes(), 12));
  }
  for (const Spec& each :
       {Spec{.observations = {named}, .actions = {}, .reward_shape = {2}, .uncast_actions = true},
        Spec{{named}, {}, {2}, true}}) {
    CHECK(each.observations.size() == 1 && each.actions.empty());
    CHECK(is<size_t>(each.reward_count(), 2) && each.uncast_actions);
  }
}

#include <ringstep/engine/stats.hpp>

static void stats() {
  const Stats named{.steps = 1,
                    .leased_batches = 2,
                    .copied_batches = 3,
                    .restarts = 4,
                    .elapsed = 5,
                    .env_time = 6,
                    .wait_time = 7,
                    .latency_p50 = 8,
                    .latency_p99 = 9,
                    .latency_p999 = 10,
                    .worker_load = {11},
                    .slowest_env = 12,
                    .slowest_env_time = 13};
  for (const Stats& each : {named, Stats{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, {11}, 12, 13}}) {
    CHECK(is(std::array{each.steps, each.leased_batches, each.copied_batches},
             std::array<uint64_t, 3>{1, 2, 3}));
    CHECK(is(std::array{each.elapsed, each.env_time, each.wait_time, each.latency_p50,
                        each.latency_p99, each.latency_p999, each.slowest_env_time},
             std::array<double, 7>{5, 6, 7, 8, 9, 10, 13}));
    CHECK(is<uint32_t>(each.restarts, 4) && is(each.worker_load, std::vector{11.0}));
    CHECK(is(each.slowest_env, std::optional<uint32_t>(12)));
  }
  CHECK(Stats().steps == 0 && !Stats().slowest_env);
}

#include <ringstep/engine/options.hpp>

static void options() {
  static_assert(std::is_same_v<Seconds, std::chrono::duration<double>>);
  static_assert(std::is_same_v<Timeout, std::optional<Seconds>>);
  const PoolOptions usual;
  CHECK(!usual.num_workers && !usual.worker_timeout && usual.max_restarts == 0);
  CHECK(usual.seed_globals && !usual.on_warning && !usual.on_wait);
  const auto warn = [](const std::string&) {};
  const auto wait = [] {};
  const PoolOptions named{.num_workers = 1,
                          .worker_timeout = Seconds(2),
                          .max_restarts = 3,
                          .seed_globals = false,
                          .on_warning = warn,
                          .on_wait = wait};
  for (const PoolOptions& each : {named, PoolOptions{1, Seconds(2), 3, false, warn, wait}}) {
    CHECK(is(each.num_workers, std::optional<uint32_t>(1)) && is<uint32_t>(each.max_restarts, 3));
    CHECK(is(each.worker_timeout, Timeout(2)) && !each.seed_globals);
    CHECK(each.on_warning && each.on_wait);
  }
}

#include <ringstep/engine/reset_request.hpp>

static void requests() {
  CHECK(!ResetRequest().seed && ResetRequest().seeds.empty() && ResetRequest().options.is_none());
  using Seed = std::optional<uint64_t>;
  for (const ResetRequest& each :
       {ResetRequest{.seed = 1, .seeds = {2, {}}, .options = 3}, ResetRequest{1, {2, {}}, 3}}) {
    CHECK(is(each.seed, Seed(1)) && is(each.seeds, std::vector<Seed>{2, {}}));
    CHECK(is(each.options, Value(3)));
  }
}

#include <ringstep/env.h>

#include <ringstep/plugin.hpp>

/// Adds its actions to a count until that reaches the parameter "limit". It observes the count and
/// its last seed, and is rewarded with the action and its index.
class Counter {
 public:
  static void describe(plugin::Host host, const ringstep_value& /*config*/) {
    ringstep_tensor count = plugin::box({1}, 0, 99);
    ringstep_tensor seed = plugin::box({}, -1, 99, RINGSTEP_INT64);
    count.name = "count";
    seed.name = "seed";
    host.observation(count);
    host.observation(seed);
    host.action(plugin::discrete(4));
    host.rewards(2);
  }

  Counter(plugin::Host host, const ringstep_value& config, uint32_t index)
      : host_(host), index_(index) {
    if (const ringstep_value* limit = ringstep_find(&config, "limit")) set("limit", *limit);
  }

  void reset(std::optional<uint64_t> seed, const ringstep_value* options) {
    const ringstep_value* start = ringstep_find(options, "start");
    count_ = start != nullptr ? start->integer : 0;
    seed_ = seed ? static_cast<int64_t>(*seed) : -1;
  }

  void step(ringstep_transition& transition) {
    const int64_t action = *static_cast<const int64_t*>(transition.actions[0]);
    count_ += action;
    transition.reward[0] = static_cast<double>(action);
    transition.reward[1] = index_;
    transition.terminated = count_ >= limit_;
    host_.info(ringstep_make_int("count", count_));
  }

  void observe(void* const* observations) const noexcept {
    *static_cast<float*>(observations[0]) = static_cast<float>(count_);
    *static_cast<int64_t*>(observations[1]) = seed_;
  }

  bool get(std::string_view name) {
    if (name == "limit") host_.reply(ringstep_make_int(nullptr, limit_));
    return name == "limit";
  }

  bool set(std::string_view name, const ringstep_value& value) {
    if (name == "limit") limit_ = value.integer;
    return name == "limit";
  }

 private:
  plugin::Host host_;
  uint32_t index_;
  int64_t limit_ = 50, count_ = 0, seed_ = -1;
};

RINGSTEP_PLUGIN(Counter)

static void plugins() {
  CHECK(ringstep_env_entry() == plugin::table<Counter>());
  ringstep_host services{};
  services.fail = [](const ringstep_host*, int status, const char*) { return status; };
  const plugin::Host host(&services);
  CHECK(host.guard([] {}) == RINGSTEP_ENV_OK);
  CHECK(host.guard([] { throw std::invalid_argument("bad"); }) == RINGSTEP_ENV_INVALID);
  CHECK(host.guard([] { throw std::runtime_error("broken"); }) == RINGSTEP_ENV_FAILED);
}

#include <ringstep/engine/env_source.hpp>

static EnvSource counters(const char* program) {
  return EnvSource::executable({program, "serve"}, Value::Dict{{"limit", 3}});
}

#include <ringstep/engine/batch.hpp>

template <class T>
static bool holds(std::span<T> items, const std::vector<std::remove_const_t<T>>& expected) {
  return std::ranges::equal(items, expected);
}

static bool counts_are(const Batch& batch, const std::vector<float>& expected) {
  return holds<float>(batch.observations<float>(), expected);
}

/// Env 0 has counted to 1. Env 1 has counted to 3, and was reset in the same step.
static void batches(const Batch& batch) {
  static_assert(std::is_move_assignable_v<Batch> && std::is_move_constructible_v<Batch>);
  CHECK(is<uint32_t>(batch.size(), 2) && holds<const uint32_t>(batch.env_ids(), {0, 1}));
  CHECK(batch.spec().observations[1].name == "seed" && counts_are(batch, {1, 0}));
  CHECK(holds<int64_t>(batch.observations<int64_t>(1), {7, -1}));
  const std::array<std::span<std::byte>, 4> bytes{
      batch.observation_bytes(), batch.observation_bytes(1), batch.final_observation_bytes(1),
      batch.final_observation_bytes(1, 1)};
  CHECK(bytes[0].size() == 8 && bytes[1].size() == 16);
  CHECK(bytes[2].size() == 4 && bytes[3].size() == 8);
  CHECK(holds<double>(batch.rewards(), {1, 0, 3, 1}) && !batch.done(0) && batch.done(1));
  CHECK(holds<uint8_t>(batch.terminated(), {0, 1}) && holds<uint8_t>(batch.truncated(), {0, 0}));
  CHECK(holds<float>(batch.final_observation<float>(1), {3}));
  CHECK(holds<int64_t>(batch.final_observation<int64_t>(1, 1), {8}));
  CHECK(batch.info(0)["count"] == 1 && batch.final_info(1)["count"] == 3);
}

#include <ringstep/engine/eigen.hpp>

static void matrices(const Batch& batch) {
  static_assert(std::is_same_v<RowMatrix<int>, Eigen::Matrix<int, -1, -1, Eigen::RowMajor>>);
  static_assert(std::is_convertible_v<RowMatrix<float>, Actions>);
  const Eigen::Map<RowMatrix<float>> counts = observation_matrix<float>(batch);
  const Eigen::Map<RowMatrix<double>> rewards = reward_matrix(batch);
  CHECK(counts.rows() == 2 && counts(0, 0) == 1 && rewards.cols() == 2 && rewards(1, 0) == 3);
  CHECK(observation_matrix<int64_t>(batch, 1)(0, 0) == 7);
}

#include <ringstep/engine/pool.hpp>

static void pools(const char* program) {
  const Pool pool(counters(program), 2, {.num_workers = 1});
  CHECK(is<uint32_t>(pool.size(), 2) && is<uint32_t>(pool.num_workers(), 1));
  const std::vector<int> pids = pool.worker_pids();
  const Spec& spec = pool.spec();
  CHECK(pids.size() == 1 && spec.actions[0].high[0] == 3 && pool.stats().steps == 0);
  pool.set("limit", 5);
  pool.set("limit", 6, std::array{1U});
  CHECK(is(pool.get("limit", 0), Value(5)) && Pool(pool).get("limit", 1) == 6);
  CHECK(throws(ErrorCode::kEnv, [&] { pool.get("colour", 0); }));
  pool.close();
  CHECK(throws(ErrorCode::kClosed, [&] { pool.get("limit", 0); }));

  CHECK(Pool(EnvSource::executable({program, "serve"}), 1).get("limit", 0) == 50);
  CHECK(Pool(EnvSource::native("ringstep/CartPole-v1"), 1).get("gravity", 0) == 9.8);
  const Pool wide(EnvSource::native("ringstep/Probe-v0", Value::Dict{{"size", 3}}), 1);
  CHECK(wide.spec().observations[0].count() == 3);
  wide.close(Seconds(60));
  CHECK(Pool(EnvSource::gymnasium("Pendulum-v1"), 1).get("g", 0) == 10.0);
  const EnvSource moon = EnvSource::gymnasium("Pendulum-v1", Value::Dict{{"g", 1.6}}, "python");
  CHECK(Pool(moon, 1).get("g", 0) == 1.6);
}

#include <ringstep/engine/single_env.hpp>

static void single_envs(const Pool& pool) {
  SingleEnv env(pool, 1);
  CHECK(holds<int64_t>(env.reset().observation<int64_t>(1), {-1}));
  CHECK(holds<int64_t>(env.reset(4).observation<int64_t>(1), {4}));
  CHECK(holds<float>(env.reset({}, Value::Dict{{"start", 1}}).observation<float>(), {1}));
  const std::array zero{0}, two{2};
  CHECK(!env.step(std::vector<Actions>{zero}).terminated());
  Transition last = env.step(two);
  CHECK(is(last.reward(), 2.0) && last.reward(1) == 1 && last.info()["count"] == 3);
  CHECK(is(last.terminated(), true) && is(last.truncated(), false));
  CHECK(Transition(std::move(last).as_batch()).reward() == 2);
  CHECK(throws(ErrorCode::kNeedsReset, [&] { env.step(two); }));
}

#include <ringstep/engine/vector_env.hpp>

static void vector_envs(const Pool& pool) {
  static_assert(std::is_same_v<EnvIds, std::span<const uint32_t>>);
  const std::array<uint32_t, 2> both{0, 1};
  const std::array moves{1, 3};
  const std::vector<Actions> tensors{moves};
  VectorEnv same_step(pool, AutoresetMode::kSameStep);
  same_step.reset({.seed = 7});
  const Batch batch = same_step.step(moves);
  batches(batch);
  matrices(batch);

  same_step.set_autoreset({.options = Value::Dict{{"start", 1}}}, both);
  same_step.set_autoreset({.options = Value::Dict{{"start", 2}}}, both, true);
  CHECK(counts_are(same_step.step(tensors), {2, 2}));
  same_step.step_async(moves);
  CHECK(counts_are(same_step.step_wait(), {2, 1}));
  same_step.step_async(tensors);
  CHECK(counts_are(same_step.step_wait(Seconds(60)), {1, 1}));
  same_step.set_autoreset({}, both);

  VectorEnv envs(pool);
  CHECK(is(envs.mode(), AutoresetMode::kNextStep) && is(envs.size(), envs.pool().size()));
  CHECK(counts_are(envs.reset(), {0, 0}));
  const ResetRequest from_one{.options = Value::Dict{{"start", 1}}};
  CHECK(counts_are(envs.reset(from_one, std::array<uint8_t, 2>{0, 1}), {0, 1}));
  envs.send_reset();
  CHECK(counts_are(envs.recv(2), {0, 0}));
  envs.send_reset(from_one);
  CHECK(counts_are(envs.recv(2, 2), {1, 1}));
  envs.send(std::array{1}, std::array{1U});
  CHECK(counts_are(envs.recv(), {2}));
  envs.send_reset({}, std::array{1U});
  CHECK(counts_are(envs.recv(1, 1, Seconds(60)), {0}));
  envs.send(tensors, both);
  CHECK(counts_are(envs.recv(2), {2, 3}));
  CHECK(throws(ErrorCode::kNotPending, [&] { envs.recv(); }));
}

#include <ringstep/engine/dispatcher.hpp>

static void dispatchers(const Pool& pool) {
  const std::array mine{1U};
  const std::array three{3};
  Dispatcher dispatcher(pool);
  CHECK(holds<int64_t>(dispatcher.reset({.seed = 4}, mine).observations<int64_t>(1), {5}));
  CHECK(counts_are(dispatcher.step(three, mine), {3}));
  CHECK(counts_are(dispatcher.step(std::vector<Actions>{three}, mine), {0}));
  dispatcher.close();
  CHECK(throws(ErrorCode::kClosed, [&] { dispatcher.step(three, mine); }));

  Dispatcher same_step(pool, AutoresetMode::kSameStep);
  same_step.reset({}, mine);
  CHECK(counts_are(same_step.step(three, mine), {0}));
}

#include <ringstep/ringstep.h>

#include <ringstep/ringstep.hpp>

int main(int argc, char** argv) {
  if (argc > 1) return ringstep_serve(plugin::table<Counter>());
  for (auto* part : {dtypes, errors, actions, values, specs, stats, options, requests, plugins}) {
    part();
  }
  pools(argv[0]);
  const Pool pool(counters(argv[0]), 2, {.num_workers = 1});
  single_envs(pool);
  vector_envs(pool);
  dispatchers(pool);
  std::puts("passed");
}
