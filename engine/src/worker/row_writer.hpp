#pragma once

#include <bit>
#include <vector>

#include "protocol/data_layout.hpp"
#include "protocol/range.hpp"
#include "ringstep/engine/actions.hpp"
#include "shm/segment.hpp"
#include "worker/env_group.hpp"
#include "worker/reporter.hpp"

namespace ringstep::internal {

/// Joins a worker's envs to shared memory: it hands an env its action and writes its results into
/// the command's slot. It decides nothing; Autoreset tells it what to do. Envs count from 0.
class RowWriter {
 public:
  /// The segment holds `segment_rows` of the pool's rows, and this worker writes `own_rows`.
  /// `spec` must outlive it.
  RowWriter(EnvGroup& envs, Reporter& reporter, shm::Segment segment, const Spec& spec,
            Range segment_rows, Range own_rows);

  Range envs() const { return {first_, size()}; }
  uint32_t size() const { return static_cast<uint32_t>(terminated_.size()); }
  const Spec& spec() const { return spec_; }
  /// Whether so many of the envs are stepped in one call. That may cost as much as to step them
  /// all, so a few go one by one.
  bool steps_together(uint32_t count) const {
    return batch_ != nullptr && (count == size() || count >= std::max(8U, size() / 4));
  }

  /// `command` must outlive its rows.
  void begin(const Command& command);

  /// Until leave_rollout(), rows lie in this region. Throws shm::Corrupt if it is too small.
  void enter_rollout(const Command& command, std::byte* region);
  void leave_rollout();
  /// Moves on to the rows of one step of the rollout.
  void go_to_step(uint32_t step) { first_in_segment_ = first_in_step_ + step * segment_rows_; }
  /// Of all envs in that step: an array for each tensor.
  void* const* observations();
  /// Gives an env that is not stepped the observation that it had a step before.
  void repeat_observation(uint32_t env);
  /// Checks and writes what a policy has chosen for all envs, in the spec's types.
  void put_actions(std::span<const Actions> tensors);

  Ending step(uint32_t env, const RowArguments& arguments);
  /// Steps every env whose mask is 1, and writes all that report() would. Or else it returns true,
  /// and each of those needs take_info() and report().
  bool step_many(const uint8_t* mask, std::string_view dtypes);
  /// The same, leaving alone the rows of all envs outside these runs, whose mask must be 0.
  void step_some(std::span<const Range> runs, const uint8_t* mask, std::string_view dtypes);
  void take_info(uint32_t env) { batch_->info_of_step(env, info_); }
  std::span<const uint8_t> own_resets() const { return batch_->own_resets(); }
  void prefetch(std::span<const uint32_t> envs) const { batch_->prefetch(envs); }
  void reset(uint32_t env, const Seed& seed, std::string_view keywords);
  void skip_reset(uint32_t env) { envs_.skip_reset(env, info_); }
  void restore(uint32_t env, const SavedState& state);
  void adopt(uint32_t env, const SavedState& state);
  void repeat(uint32_t env) { envs_.repeat(env, info_); }
  /// Sets this key of the info that is reported next.
  void mark(std::string_view key);
  /// Says that the row stands in for a step that was lost.
  void mark_restarted(uint32_t env);

  /// Gives the env's observation and its latest info as the row's result, or as the final ones.
  void report(uint32_t env);
  void report_final(uint32_t env);
  /// Gives the exception that is being handled as the row's result.
  void report_failure(uint32_t env);

  void zero_reward(uint32_t env);
  void set_flags(uint32_t env, Ending ending) {
    terminated_[env] = ending.terminated ? 1 : 0;
    truncated_[env] = ending.truncated ? 1 : 0;
  }
  const uint8_t* terminated() const { return terminated_.data(); }
  const uint8_t* truncated() const { return truncated_.data(); }
  /// Copies flags into the slot. They are gathered in private memory first, since the flags of
  /// several workers' envs may share a cache line.
  void copy_flags(uint32_t env, uint32_t count);
  /// What a kMailbox command writes in place of a slot.
  const shm::Mailbox& mailbox_slot() const { return mailbox_slot_; }

 private:
  void point_at_actions(uint32_t env);
  void point_at_observations(uint32_t env);
  double* reward(uint32_t env) const;
  /// With the arrays that `actions_` and `observations_` point at.
  bool run_batch(const uint8_t* mask, double* rewards, std::string_view dtypes);
  void make_scratch(uint32_t env);
  void send_info(uint32_t env, RecordKind kind);

  EnvStepping& envs_;
  BatchStepping* batch_;  // may be null
  EnvStates* states_;     // may be null
  Reporter& reporter_;
  shm::Segment segment_;
  const Spec& spec_;
  DataLayout layout_;
  std::optional<DataLayout> segment_layout_;  // while `layout_` is a rollout's
  std::byte* base_;                           // where `layout_` starts
  uint32_t segment_rows_;
  uint32_t first_;             // the number of env 0 in the pool
  uint32_t first_in_segment_;  // and its row in the segment
  uint32_t first_in_step_;     // which in a rollout counts from the start of each step
  const Command* command_ = nullptr;
  std::byte* slot_ = nullptr;
  shm::Mailbox mailbox_slot_{};
  std::vector<const void*> actions_;
  std::vector<void*> observations_;
  std::vector<uint8_t> terminated_, truncated_;
  std::string info_, values_, final_;
  // For step_some, once it is needed: actions and a slot for this worker's envs alone.
  std::optional<DataLayout> scratch_layout_;
  std::vector<std::byte> scratch_;
};

}  // namespace ringstep::internal
