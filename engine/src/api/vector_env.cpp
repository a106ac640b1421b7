#include "ringstep/engine/vector_env.hpp"

#include "api/requests.hpp"

namespace ringstep {

using internal::Delivery;
using internal::EncodedReset;
using internal::PoolCore;
using internal::succeeded;
using internal::with_data;
using Turn = PoolCore::Turn;

VectorEnv::VectorEnv(Pool pool, AutoresetMode mode)
    : pool_(std::move(pool)), mode_(mode), id_(pool_.internals().new_viewer(mode).id) {}

Batch VectorEnv::reset(const ResetRequest& request, std::span<const uint8_t> mask) {
  PoolCore& core = pool_.internals();
  const EncodedReset encoded(request);
  const Turn turn(core);
  core.drain(turn);
  core.start_reset(turn, {id_, mode_}, core.all(), encoded.arguments(mask), Delivery::kBatch);
  return succeeded(core.wait_batch(turn, {id_, mode_}, std::nullopt));
}

Batch VectorEnv::step(std::span<const Actions> actions) {
  PoolCore& core = pool_.internals();
  const Turn turn(core);
  core.start_step(turn, {id_, mode_}, core.all(), with_data(actions), {}, Delivery::kBatch);
  return succeeded(core.wait_batch(turn, {id_, mode_}, std::nullopt));
}

void VectorEnv::step_async(std::span<const Actions> actions) {
  PoolCore& core = pool_.internals();
  core.start_step(Turn(core), {id_, mode_}, core.all(), with_data(actions), {}, Delivery::kBatch);
}

Batch VectorEnv::step_wait(Timeout timeout) {
  PoolCore& core = pool_.internals();
  return succeeded(core.wait_batch(Turn(core), {id_, mode_}, timeout));
}

void VectorEnv::send(std::span<const Actions> actions, EnvIds envs) {
  PoolCore& core = pool_.internals();
  core.start_step(Turn(core), {id_, mode_}, envs, with_data(actions), {}, Delivery::kQueue);
}

void VectorEnv::send_reset(const ResetRequest& request) {
  PoolCore& core = pool_.internals();
  core.start_reset(Turn(core), {id_, mode_}, core.all(), EncodedReset(request).arguments(),
                   Delivery::kQueue);
}

void VectorEnv::send_reset(const ResetRequest& request, EnvIds envs) {
  PoolCore& core = pool_.internals();
  core.start_reset(Turn(core), {id_, mode_}, envs, EncodedReset(request).arguments(),
                   Delivery::kQueue);
}

Batch VectorEnv::recv(uint32_t min_envs, uint32_t max_envs, Timeout timeout) {
  PoolCore& core = pool_.internals();
  return succeeded(core.receive(Turn(core), min_envs, max_envs, timeout));
}

void VectorEnv::set_autoreset(const ResetRequest& request, EnvIds envs, bool once) {
  PoolCore& core = pool_.internals();
  core.plan(Turn(core), envs, EncodedReset(request).arguments(), once);
}

}  // namespace ringstep
