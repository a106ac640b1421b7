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
  return Transition(
      view_->reset_single(view_->turn(), env_, internal::EncodedReset(request).arguments()));
}

Transition SingleEnv::step(std::span<const Actions> action) {
  return Transition(view_->step_single(view_->turn(), env_, internal::with_data(action)));
}

}  // namespace ringstep
