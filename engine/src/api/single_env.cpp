#include "ringstep/engine/single_env.hpp"

#include "api/requests.hpp"

namespace ringstep {

SingleEnv::SingleEnv(Pool pool, uint32_t env)
    : pool_(std::move(pool)),
      env_(env),
      view_(std::make_shared<internal::View>(pool_.internals(), AutoresetMode::kDisabled)) {
  internal::Rows({&env, 1}).require_within(pool_.size());
}

Transition SingleEnv::reset(std::optional<uint64_t> seed, const Value& options) {
  const ResetRequest request{.seeds = {seed}, .options = options};
  const internal::Turn turn = view_->turn();
  view_->start_single_reset(turn, env_, internal::EncodedReset(request).arguments());
  return Transition(view_->take(turn, view_->wait_single(turn)));
}

Transition SingleEnv::step(std::span<const Actions> action) {
  const internal::Turn turn = view_->turn();
  view_->start_single_step(turn, env_, internal::with_data(action));
  return Transition(view_->take(turn, view_->wait_single(turn)));
}

}  // namespace ringstep
