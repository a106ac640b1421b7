#include "ringstep/engine/vector_env.hpp"

#include "api/requests.hpp"

namespace ringstep {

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
  view_->plan(turn, envs, EncodedReset(request).arguments(), once);
}

}  // namespace ringstep
