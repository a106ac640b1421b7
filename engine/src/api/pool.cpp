#include "ringstep/engine/pool.hpp"

#include "pool/pool_core.hpp"

namespace ringstep {
namespace {

using internal::PoolCore;
using internal::Turn;

void set_rows(PoolCore& core, const internal::Rows& rows, const std::string& name,
              const Value& value) {
  const std::string request = internal::encode(Value::List{name});
  const std::vector<std::string> values(rows.size(), internal::encode(value));
  const Turn turn(core);
  turn->calls.start_set(rows, {.shared = request, .own = values}, name);
  turn->calls.finish();
}

}  // namespace

Pool::Pool(const EnvSource& source, uint32_t num_envs, PoolOptions options)
    : core_(std::make_shared<PoolCore>(source.launch_, num_envs, std::move(options))) {}

uint32_t Pool::size() const { return core_->size(); }
uint32_t Pool::num_workers() const { return core_->num_workers(); }
const Spec& Pool::spec() const { return core_->spec(); }
std::vector<int> Pool::worker_pids() const { return core_->worker_pids(); }
Stats Pool::stats() const { return core_->stats(); }
void Pool::close(Timeout timeout) const { core_->close(timeout); }

Value Pool::get(const std::string& name, uint32_t env) const {
  const std::string request = internal::encode(Value::List{name});
  const std::span<const uint32_t> rows(&env, 1);
  const Turn turn(*core_);
  turn->calls.start(rows, internal::Verb::kGet, {.shared = request});
  return internal::decode(turn->calls.finish()->values[0]);
}

void Pool::set(const std::string& name, const Value& value) const {
  set_rows(*core_, core_->all(), name, value);
}

void Pool::set(const std::string& name, const Value& value, std::span<const uint32_t> envs) const {
  set_rows(*core_, envs, name, value);
}

}  // namespace ringstep
