#pragma once

#include "pool/view.hpp"

namespace ringstep::internal {

/// A rollout whose policy the caller runs. It is made of the view's ordinary steps, so that the
/// policy may call the envs between two of them. Each step is copied into a RolloutData, which is
/// then read like that of any other rollout.
///
/// A step has three parts: start_step(), wait_step(), and end_step() once the view has taken it.
/// After an exception anywhere, the rollout goes on from the part that was cut short.
class CallerRollout {
 public:
  using Allocate = std::function<std::shared_ptr<std::byte>(size_t bytes)>;

  /// `start` is the result of a rollout of no steps, which shows where the envs are. `infos`:
  /// whether the result has them.
  CallerRollout(View& view, const PoolParts& parts, const RolloutData& start, uint32_t steps,
                bool infos, const Allocate& allocate);

  const std::shared_ptr<RolloutData>& data() const { return data_; }
  uint32_t steps_made() const { return made_; }
  /// A step in which an env fails is the last.
  bool finished() const { return made_ == data_->steps; }
  /// Whether the next step has been started.
  bool is_stepping() const { return is_stepping_; }
  /// Whether nothing else has stepped or reset the envs, or taken a step's result.
  bool can_go_on(const PoolParts& parts) const;

  /// Throws unless this step may start: it is what steps_made() was when the policy was asked.
  void require_next(uint32_t step) const;
  void start_step(const Turn& turn, const StepActions& actions);
  /// Leaves the step pending, as View::wait does. The row of an env that has failed is blank.
  Batch wait_step(const Turn& turn, Timeout timeout);
  void end_step() noexcept;
  /// In place of end_step(), for a step that cannot be read: the rollout ends before it.
  void drop_step() noexcept;

 private:
  View& view_;
  std::shared_ptr<RolloutData> data_;
  bool infos_;
  uint64_t moves_;  // see moves_of()
  uint32_t made_ = 0;
  bool is_stepping_ = false;
};

/// Throws Error (kConcurrent) unless `is_sole`.
void require_sole_runner(bool is_sole);

}  // namespace ringstep::internal
