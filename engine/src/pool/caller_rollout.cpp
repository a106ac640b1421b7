#include "pool/caller_rollout.hpp"

namespace ringstep::internal {
namespace {

/// How often the pool's envs have been given anything but a call.
uint64_t moves_of(const PoolParts& parts) { return parts.sender.posted() - parts.calls.started(); }

}  // namespace

void require_sole_runner(bool is_sole) {
  if (!is_sole) throw Error(ErrorCode::kConcurrent, "another call has gone on with this rollout");
}

CallerRollout::CallerRollout(View& view, const PoolParts& parts, const RolloutData& start,
                             uint32_t steps, bool infos, const Allocate& allocate)
    : view_(view), infos_(infos), moves_(moves_of(parts)) {
  DataLayout layout(start.owner->spec(), (steps + 1) * start.envs());
  const std::shared_ptr<std::byte> memory = allocate(layout.bytes(1) + shm::kLine);
  data_ =
      std::make_shared<RolloutData>(RolloutData{.owner = start.owner,
                                                .steps = steps,
                                                .layout = std::move(layout),
                                                .records = RolloutRecords(1),
                                                .memory = {memory, line_aligned(memory.get())},
                                                .rests_after_ending = start.rests_after_ending});
  data_->put(0, start.batch(0).internals(), infos_);
}

bool CallerRollout::can_go_on(const PoolParts& parts) const {
  return moves_of(parts) == moves_ && is_stepping_ == (view_.pending(parts) == Op::kStep);
}

void CallerRollout::require_next(uint32_t step) const {
  require_sole_runner(step == made_ && !finished() && !is_stepping_);
}

void CallerRollout::start_step(const Turn& turn, const StepActions& actions) {
  view_.start_step(turn, actions);
  moves_ = moves_of(*turn);
  is_stepping_ = true;
}

Batch CallerRollout::wait_step(const Turn& turn, Timeout timeout) {
  require_sole_runner(is_stepping_);
  Batch batch = view_.wait(turn, timeout);
  data_->put(made_ + 1, batch.internals(), infos_);
  return batch.internals().failed ? data_->batch(made_ + 1) : std::move(batch);
}

void CallerRollout::end_step() noexcept {
  ++made_;
  is_stepping_ = false;
}

void CallerRollout::drop_step() noexcept {
  data_->steps = made_;
  is_stepping_ = false;
}

}  // namespace ringstep::internal
