#include "ringstep/engine/vector_env.hpp"

#include "api/requests.hpp"

namespace ringstep {
namespace {

Batch restore_and_wait(internal::View& view, const internal::Turn& turn,
                       const internal::RestoreRequest& request) {
  view.start_restore(turn, request);
  return view.take(turn, view.wait(turn, std::nullopt));
}

Rollout wait_and_take(internal::View& view, const internal::Turn& turn, Timeout timeout) {
  std::shared_ptr<const internal::RolloutData> data = view.wait_rollout(turn, timeout);
  view.take(turn);
  if (data->failed()) throw data->errors().with(Rollout(data));
  return Rollout(std::move(data));
}

}  // namespace

using internal::EncodedReset;
using internal::with_data;

VectorEnv::VectorEnv(Pool pool, AutoresetMode mode)
    : pool_(std::move(pool)),
      mode_(mode),
      view_(std::make_shared<internal::View>(pool_.internals(), mode)) {}

Batch VectorEnv::reset(const ResetRequest& request, std::span<const uint8_t> mask) {
  const EncodedReset encoded(request);
  const internal::Turn turn = view_->turn();
  view_->start_reset(turn, encoded.arguments(mask));
  return view_->take(turn, view_->wait(turn, std::nullopt));
}

Batch VectorEnv::step(std::span<const Actions> actions) {
  const internal::Turn turn = view_->turn();
  view_->start_step(turn, with_data(actions));
  return view_->take(turn, view_->wait(turn, std::nullopt));
}

void VectorEnv::step_async(std::span<const Actions> actions) {
  const internal::Turn turn = view_->turn();
  view_->start_step(turn, with_data(actions));
}

Batch VectorEnv::step_wait(Timeout timeout) {
  const internal::Turn turn = view_->turn();
  return view_->take(turn, view_->wait(turn, timeout));
}

void VectorEnv::send(std::span<const Actions> actions, EnvIds envs) {
  const internal::Turn turn = view_->turn();
  view_->send(turn, envs, with_data(actions));
}

void VectorEnv::send_reset(const ResetRequest& request) {
  const internal::Turn turn = view_->turn();
  view_->send_reset(turn, pool_.internals().all(), EncodedReset(request).arguments());
}

void VectorEnv::send_reset(const ResetRequest& request, EnvIds envs) {
  const internal::Turn turn = view_->turn();
  view_->send_reset(turn, envs, EncodedReset(request).arguments());
}

Batch VectorEnv::recv(uint32_t min_envs, uint32_t max_envs, Timeout timeout) {
  const internal::Turn turn = view_->turn();
  return view_->take(turn, view_->receive(turn, min_envs, max_envs, timeout));
}

void VectorEnv::set_autoreset(const ResetRequest& request, EnvIds envs, bool once) {
  const internal::Turn turn = view_->turn();
  view_->set_autoreset(turn, envs, EncodedReset(request).arguments(), once);
}

Snapshot VectorEnv::snapshot() {
  return Snapshot(view_->snapshot(view_->turn(), pool_.internals().all(), {}));
}

Snapshot VectorEnv::snapshot(EnvIds envs) {
  return Snapshot(view_->snapshot(view_->turn(), envs, {}));
}

Batch VectorEnv::restore(const Snapshot& snapshot) {
  return restore_and_wait(*view_, view_->turn(), {snapshot.internals()});
}

Batch VectorEnv::restore(const Snapshot& snapshot, EnvIds envs) {
  return restore_and_wait(*view_, view_->turn(), {snapshot.internals(), envs});
}

void VectorEnv::send_restore(const Snapshot& snapshot, EnvIds envs) {
  view_->send_restore(view_->turn(), {snapshot.internals(), envs});
}

Rollout VectorEnv::rollout(std::span<const Actions> actions, uint32_t steps,
                           const RolloutOptions& options) {
  const internal::Turn turn = view_->turn();
  with_data(actions);
  if (options.start == nullptr) view_->require_ready(turn);
  const internal::View::Staged staged =
      view_->stage_rollout(turn, {.steps = steps, .tensors = actions, .infos = options.infos});
  if (options.start != nullptr)
    restore_and_wait(*view_, turn, {.snapshot = options.start->internals(), .clones = true});
  view_->start_rollout(turn, staged);
  return wait_and_take(*view_, turn, std::nullopt);
}

Rollout VectorEnv::rollout_wait(Timeout timeout) {
  return wait_and_take(*view_, view_->turn(), timeout);
}

}  // namespace ringstep
