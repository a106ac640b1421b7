// Every feature through the C or the C++ API, for bench/contestants/features.py:
//
//     feature_bench ENV PYTHON PARAMETER API ENVS ROLLOUT_STEPS
//
// It prints the names of the features. Then it reads a name and a number of seconds, a line each,
// and prints that feature's envs a second, until its input ends.
#include <algorithm>
#include <iostream>
#include <map>
#include <random>

#include "ringstep/ringstep.h"
#include "ringstep/ringstep.hpp"

namespace ringstep::bench {
namespace {

using Mask = std::span<const uint8_t>;

struct Setup {
  bool is_native() const { return env.starts_with("ringstep/"); }

  std::string env, python, parameter;
  uint32_t envs, steps;
};

/// As in a user's program, each result is held until the next has come.
class CppApi {
 public:
  explicit CppApi(const Setup& setup)
      : pool_(setup.is_native() ? EnvSource::native(setup.env)
                                : EnvSource::gymnasium(setup.env, {}, setup.python),
              setup.envs),
        envs_(pool_),
        batch_(envs_.reset()),
        name_(setup.parameter),
        value_(pool_.get(name_, 0)) {}

  TensorSpec action() const { return pool_.spec().actions[0]; }
  void begin(AutoresetMode mode) {
    envs_ = VectorEnv(pool_, mode);
    batch_ = envs_.reset({.seed = 0});
  }
  Mask terminated() const { return batch_.terminated(); }
  Mask truncated() const { return batch_.truncated(); }
  EnvIds env_ids() const { return batch_.env_ids(); }

  void reset(Mask mask) { batch_ = envs_.reset({}, mask); }
  void step(const Actions& actions) { batch_ = envs_.step(actions); }
  void send_reset() { envs_.send_reset({.seed = 0}); }
  void send(const Actions& actions, EnvIds ids) { envs_.send(actions, ids); }
  void recv(uint32_t count) { batch_ = envs_.recv(count, count); }
  void rollout(const Actions& actions, uint32_t steps) { rollout_ = envs_.rollout(actions, steps); }
  void snapshot() { saved_ = envs_.snapshot(); }
  void restore() { batch_ = envs_.restore(saved_.value()); }
  void get(uint32_t env) { value_ = pool_.get(name_, env); }
  void set() { pool_.set(name_, value_); }

 private:
  Pool pool_;
  VectorEnv envs_;
  Batch batch_;
  std::string name_;
  Value value_;
  std::optional<Rollout> rollout_;
  std::optional<Snapshot> saved_;
};

/// The end of the process frees what it holds.
class CApi {
 public:
  explicit CApi(const Setup& setup) : name_(setup.parameter) {
    const char* env = setup.env.c_str();
    check(setup.is_native() ? ringstep_pool_open(env, setup.envs, nullptr, &pool_)
                            : ringstep_pool_open_gymnasium(env, setup.python.c_str(), setup.envs,
                                                           nullptr, &pool_));
    begin(AutoresetMode::kNextStep);
    get(0);
  }

  TensorSpec action() const {
    ringstep_spec spec{.size = sizeof spec};
    check(ringstep_pool_spec(pool_, &spec));
    const ringstep_tensor& given = *spec.actions[0];
    return {.dtype = static_cast<DType>(given.dtype),
            .kind = static_cast<TensorKind>(given.kind),
            .shape = {given.shape, given.shape + given.rank},
            .low = {given.low},
            .high = {given.high}};
  }
  void begin(AutoresetMode mode) {
    ringstep_vector_free(envs_);
    check(ringstep_vector_new(pool_, static_cast<int32_t>(mode), &envs_));
    check(ringstep_vector_reset(envs_, &seeded_, nullptr, 0, &batch_));
  }
  Mask terminated() const { return {batch_.terminated, batch_.count}; }
  Mask truncated() const { return {batch_.truncated, batch_.count}; }
  EnvIds env_ids() const { return {batch_.env_ids, batch_.count}; }

  void reset(Mask mask) {
    check(ringstep_vector_reset(envs_, nullptr, mask.data(), mask.size(), &batch_));
  }
  void step(const Actions& actions) { check(ringstep_vector_step(envs_, of(actions), 1, &batch_)); }
  void send_reset() { check(ringstep_vector_send_reset(envs_, &seeded_, nullptr, 0)); }
  void send(const Actions& actions, EnvIds ids) {
    check(ringstep_vector_send(envs_, of(actions), 1, ids.data(), ids.size()));
  }
  void recv(uint32_t count) {
    check(ringstep_vector_recv(envs_, count, count, RINGSTEP_FOREVER, &batch_));
  }
  void rollout(const Actions& actions, uint32_t steps) {
    check(ringstep_vector_rollout(envs_, of(actions), 1, steps, nullptr, &rollout_));
  }
  void snapshot() {
    ringstep_snapshot* next = nullptr;
    check(ringstep_vector_snapshot(envs_, nullptr, 0, &next));
    ringstep_snapshot_free(std::exchange(saved_, next));
  }
  void restore() { check(ringstep_vector_restore(envs_, saved_, nullptr, 0, &batch_)); }
  void get(uint32_t env) { check(ringstep_pool_get(pool_, name_.c_str(), env, &value_)); }
  void set() { check(ringstep_pool_set(pool_, name_.c_str(), value_, nullptr, 0)); }

 private:
  static void check(int status) {
    if (status != RINGSTEP_OK) throw std::runtime_error(ringstep_error_message());
  }
  const ringstep_actions* of(const Actions& given) {
    actions_ = {sizeof actions_, given.data, given.count, static_cast<int32_t>(given.dtype)};
    return &actions_;
  }

  static constexpr uint64_t kSeed = 0;
  ringstep_reset_request seeded_{.size = sizeof seeded_, .seed = &kSeed};
  std::string name_;
  ringstep_pool* pool_ = nullptr;
  ringstep_vector* envs_ = nullptr;
  ringstep_actions actions_{};
  ringstep_batch batch_{.size = sizeof batch_};
  ringstep_rollout rollout_{.size = sizeof rollout_};
  ringstep_snapshot* saved_ = nullptr;
  const ringstep_value* value_ = nullptr;
};

/// Random actions for a whole rollout, drawn beforehand, in the types that NumPy's would have.
class Plan {
 public:
  Plan(const TensorSpec& spec, const Setup& setup) : row_(spec.count()), setup_(setup) {
    std::mt19937_64 random(0);  // NOLINT(bugprone-random-generator-seed)
    const bool is_box = spec.kind == TensorKind::kBox;
    std::uniform_real_distribution<double> draw(spec.low[0], spec.high[0] + (is_box ? 0 : 1));
    for (size_t i = 0; i < row_ * setup.envs * setup.steps; ++i) {
      is_box ? reals_.push_back(static_cast<float>(draw(random)))
             : whole_.push_back(static_cast<int64_t>(draw(random)));
    }
  }

  Actions all() const { return part(0, size_t{setup_.envs} * setup_.steps); }
  /// It goes round as many steps as Python's random_actions does, so that both fit the same cache.
  Actions next(uint32_t rows) {
    if (++step_ == std::clamp(65'536 / setup_.envs, 4U, setup_.steps)) step_ = 0;
    return part(size_t{step_} * setup_.envs, rows);
  }

 private:
  Actions part(size_t first, size_t rows) const {
    if (whole_.empty()) return {&reals_[first * row_], DType::kFloat32, rows * row_};
    return {&whole_[first * row_], DType::kInt64, rows * row_};
  }

  size_t row_;
  const Setup& setup_;
  uint32_t step_ = 0;
  std::vector<float> reals_;
  std::vector<int64_t> whole_;
};

/// As `stepping` in ringstep/_cli/measure.py, warm-up included.
double rate_of(size_t envs_per_call, double seconds, const std::function<void()>& call) {
  double rate = 0;
  for (const double limit : {seconds / 5, seconds}) {
    const auto start = std::chrono::steady_clock::now();
    double elapsed = 0;
    for (size_t calls = 0; elapsed < limit;) {
      for (const size_t end = calls + 1 + calls / 8; calls < end; ++calls) call();
      elapsed = Seconds(std::chrono::steady_clock::now() - start).count();
      rate = static_cast<double>(calls * envs_per_call) / elapsed;
    }
    if (elapsed > seconds) break;  // A call that is so slow needs no warm-up.
  }
  return rate;
}

template <class Api>
void serve(const Setup& setup) {
  Api api(setup);
  Plan plan(api.action(), setup);
  const uint32_t envs = setup.envs;
  std::vector<uint8_t> mask(envs);
  uint32_t env = 0;

  struct Feature {
    size_t envs_per_call;
    std::function<void()> call;
    std::function<void()> prepare = [] {};
    AutoresetMode mode = AutoresetMode::kNextStep;
  };
  const auto step = [&] { api.step(plan.next(envs)); };
  const auto step_and_reset = [&] {
    step();
    std::ranges::transform(api.terminated(), api.truncated(), mask.begin(), std::bit_or<uint8_t>());
    if (std::ranges::count(mask, 1) != 0) api.reset(mask);
  };
  const auto half = [&] {
    api.recv(envs / 2);
    api.send(plan.next(envs / 2), api.env_ids());
  };
  const auto begin_halves = [&] {
    api.send_reset();
    half();  // These two wait for the resets.
    half();
  };
  const std::map<std::string, Feature> features{
      {"step", {envs, step}},
      {"SameStep", {.envs_per_call = envs, .call = step, .mode = AutoresetMode::kSameStep}},
      {"Disabled",
       {.envs_per_call = envs, .call = step_and_reset, .mode = AutoresetMode::kDisabled}},
      {"send and recv, by halves", {envs / 2, half, begin_halves}},
      {"rollout", {size_t{envs} * setup.steps, [&] { api.rollout(plan.all(), setup.steps); }}},
      {"snapshot", {envs, [&] { api.snapshot(); }}},
      {"restore", {envs, [&] { api.restore(); }, [&] { api.snapshot(); }}},
      {"get, an env at a time", {1, [&] { api.get(++env % envs); }}},
      {"set", {envs, [&] { api.set(); }}},
  };
  api.begin(AutoresetMode::kNextStep);  // As `settle` in bench/contestants/__init__.py.
  for (int first = 0; first < 40; ++first) step();
  api.snapshot();
  for (const auto& [name, feature] : features) std::cout << name << ';';
  std::cout << '\n' << std::flush;
  for (std::string name, seconds;
       std::getline(std::cin, name) && std::getline(std::cin, seconds);) {
    const Feature& feature = features.at(name);
    api.begin(feature.mode);
    feature.prepare();
    const double rate = rate_of(feature.envs_per_call, std::stod(seconds), feature.call);
    api.begin(feature.mode);  // So that no env steps on beside the next sample.
    std::cout << rate << '\n' << std::flush;
  }
}

}  // namespace
}  // namespace ringstep::bench

int main(int count, char** given) try {
  using namespace ringstep::bench;
  const std::vector<std::string> arguments(given, given + count);
  const auto number = [&](size_t at) {
    return static_cast<uint32_t>(std::stoul(arguments.at(at)));
  };
  const Setup setup{arguments.at(1), arguments.at(2), arguments.at(3), number(5), number(6)};
  arguments[4] == "C" ? serve<CApi>(setup) : serve<CppApi>(setup);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "feature_bench: " << error.what() << '\n';
  return 1;
}
