#include <algorithm>
#include <cstring>

#include "boundary.hpp"
#include "values/c_value.hpp"

namespace ringstep::c {
namespace {

using internal::from_c_value;

ringstep_tensor to_tensor(const TensorSpec& spec) {
  if (spec.shape.size() > RINGSTEP_MAX_RANK) refuse("a tensor", "has more than 16 axes");
  ringstep_tensor tensor{.size = sizeof tensor,
                         .name = spec.name.c_str(),
                         .dtype = static_cast<int32_t>(spec.dtype),
                         .kind = static_cast<int32_t>(spec.kind),
                         .rank = static_cast<uint32_t>(spec.shape.size())};
  std::ranges::copy(spec.shape, tensor.shape);
  if (!spec.low.empty()) {
    tensor.low = std::ranges::min(spec.low);
    tensor.high = std::ranges::max(spec.high);
  }
  if (spec.low.size() > 1) {
    tensor.lows = spec.low.data();
    tensor.highs = spec.high.data();
  }
  return tensor;
}

/// Programs that were built before `wait` was added pass a shorter struct.
ringstep_options whole(const ringstep_options* options) {
  constexpr size_t kWithoutWait = offsetof(ringstep_options, wait);
  ringstep_options copy{};
  if (options == nullptr) return copy;
  if (options->size != kWithoutWait) return sized(options, "options");
  std::memcpy(&copy, options, kWithoutWait);
  return copy;
}

PoolOptions to_options(const ringstep_options& from) {
  PoolOptions options{.max_restarts = from.max_restarts,
                      .seed_globals = from.keep_global_seeds == 0};
  if (from.num_workers < RINGSTEP_NO_WORKERS) {
    refuse("num_workers", "must be positive, 0 for the default, or RINGSTEP_NO_WORKERS");
  }
  if (from.wait < RINGSTEP_WAIT_ADAPTIVE || from.wait > RINGSTEP_WAIT_SLEEP) {
    refuse("wait", "must be RINGSTEP_WAIT_ADAPTIVE, RINGSTEP_WAIT_SPIN or RINGSTEP_WAIT_SLEEP");
  }
  options.wait = static_cast<Wait>(from.wait);
  if (from.num_workers != 0) options.num_workers = std::max(from.num_workers, 0);
  if (from.worker_timeout != 0) options.worker_timeout = to_timeout(from.worker_timeout);
  if (from.on_warning != nullptr) {
    options.on_warning = [from](const std::string& text) {
      from.on_warning(from.context, text.c_str());
    };
  }
  return options;
}

}  // namespace

/// Borrows the specs. C gets pointers to the structs, which can therefore grow.
class Tensors {
 public:
  explicit Tensors(const std::vector<TensorSpec>& specs) {
    for (const TensorSpec& spec : specs) pointers_.push_back(&items_.emplace_back(to_tensor(spec)));
  }
  Tensors(const Tensors&) = delete;

  const ringstep_tensor* const* get() const { return pointers_.data(); }

 private:
  std::deque<ringstep_tensor> items_;
  std::vector<const ringstep_tensor*> pointers_;
};

}  // namespace ringstep::c

using namespace ringstep;
using namespace ringstep::c;

struct ringstep_pool {
  Pool pool;
  Tensors observations{pool.spec().observations};
  Tensors actions{pool.spec().actions};
};

const Pool& ringstep::c::pool_of(const ringstep_pool* pool) { return given(pool, "pool")->pool; }

namespace {

template <class MakeSource>
int open_pool(uint32_t num_envs, const ringstep_options* options, ringstep_pool** pool,
              MakeSource&& make_source) {
  return guard([&] {
    given(pool, "pool");
    const ringstep_options chosen = whole(options);
    const EnvSource source = make_source(from_c_value(chosen.config));
    *pool = new ringstep_pool{Pool(source, num_envs, to_options(chosen))};
  });
}

}  // namespace

int ringstep_pool_open(const char* name, uint32_t num_envs, const ringstep_options* options,
                       ringstep_pool** pool) {
  return open_pool(num_envs, options, pool, [&](const Value& config) {
    return EnvSource::native(given(name, "name"), config);
  });
}

int ringstep_pool_open_command(const char* const* argv, uint32_t num_envs,
                               const ringstep_options* options, ringstep_pool** pool) {
  return open_pool(num_envs, options, pool, [&](const Value& config) {
    std::vector<std::string> command;
    for (auto* word = given(argv, "argv"); *word != nullptr; ++word) command.emplace_back(*word);
    return EnvSource::executable(std::move(command), config);
  });
}

int ringstep_pool_open_gymnasium(const char* id, const char* python, uint32_t num_envs,
                                 const ringstep_options* options, ringstep_pool** pool) {
  return open_pool(num_envs, options, pool, [&](const Value& config) {
    return EnvSource::gymnasium(given(id, "id"), config, python ? python : "python3");
  });
}

int ringstep_pool_close(ringstep_pool* pool, double timeout) {
  return guard([&] { pool_of(pool).close(to_timeout(timeout)); });
}

void ringstep_pool_free(ringstep_pool* pool) {
  last_results() = {};  // They would keep their pool's shared memory.
  delete pool;
}

int ringstep_pool_spec(const ringstep_pool* pool, ringstep_spec* spec) {
  return guard([&] {
    const Spec& from = pool_of(pool).spec();
    sized(spec, "spec") = {.size = sizeof *spec,
                           .num_envs = pool->pool.size(),
                           .num_workers = pool->pool.num_workers(),
                           .observation_count = from.observations.size(),
                           .action_count = from.actions.size(),
                           .reward_count = from.reward_count(),
                           .observations = pool->observations.get(),
                           .actions = pool->actions.get()};
  });
}

int ringstep_pool_get(ringstep_pool* pool, const char* name, uint32_t env,
                      const ringstep_value** value) {
  return guard([&] {
    thread_local std::optional<internal::CValue> reply;
    given(value, "value");
    *value = reply.emplace(pool_of(pool).get(given(name, "name"), env)).get();
  });
}

int ringstep_pool_set(ringstep_pool* pool, const char* name, const ringstep_value* value,
                      const uint32_t* envs, size_t env_count) {
  return guard([&] {
    const EnvIds listed = array(envs, env_count, "envs");
    const Value setting = from_c_value(given(value, "value"));
    if (envs == nullptr) return pool_of(pool).set(given(name, "name"), setting);
    pool_of(pool).set(given(name, "name"), setting, listed);
  });
}

int ringstep_pool_stats(ringstep_pool* pool, ringstep_stats* stats) {
  return guard([&] {
    thread_local Stats from;
    thread_local std::vector<int> pids;
    ringstep_stats& out = sized(stats, "stats");
    std::tie(from, pids) = std::pair(pool_of(pool).stats(), pool_of(pool).worker_pids());
    out = {.size = sizeof out,
           .steps = from.steps,
           .leased_batches = from.leased_batches,
           .copied_batches = from.copied_batches,
           .restarts = from.restarts,
           .elapsed = from.elapsed,
           .env_time = from.env_time,
           .wait_time = from.wait_time,
           .latency_p50 = from.latency_p50,
           .latency_p99 = from.latency_p99,
           .latency_p999 = from.latency_p999,
           .slowest_env = from.slowest_env ? int64_t{*from.slowest_env} : -1,
           .slowest_env_time = from.slowest_env_time,
           .worker_count = std::min(pids.size(), from.worker_load.size()),
           .worker_load = from.worker_load.data(),
           .worker_pids = pids.data()};
  });
}
