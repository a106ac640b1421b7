#include "worker/row_writer.hpp"

#include <cstring>

#include "protocol/rollout.hpp"
#include "worker/action_writer.hpp"

namespace ringstep::internal {

RowWriter::RowWriter(EnvGroup& envs, Reporter& reporter, shm::Segment segment, const Spec& spec,
                     Range segment_rows, Range own_rows)
    : envs_(envs.stepping()),
      batch_(envs_.batch()),
      states_(envs.states()),
      reporter_(reporter),
      segment_(std::move(segment)),
      spec_(spec),
      layout_(spec, segment_rows.count),
      base_(segment_.data()),
      segment_rows_(segment_rows.count),
      first_(own_rows.first),
      first_in_segment_(own_rows.first - segment_rows.first),
      first_in_step_(first_in_segment_),
      actions_(spec.actions.size()),
      observations_(spec.observations.size()),
      terminated_(own_rows.count),
      truncated_(own_rows.count) {}

void RowWriter::begin(const Command& command) {
  if (layout_.bytes(command.slot + 1) > segment_.size()) throw shm::Corrupt("no such slot");
  command_ = &command;
  slot_ = command.has(Command::kMailbox) ? reinterpret_cast<std::byte*>(mailbox_slot_.data())
                                         : segment_.data() + layout_.bytes(command.slot);
}

void RowWriter::enter_rollout(const Command& command, std::byte* region) {
  DataLayout layout = rollout_layout(spec_, command, segment_rows_);
  if (layout.bytes(1) > command.rollout.region.bytes) throw shm::Corrupt("a region is too small");
  segment_layout_ = std::exchange(layout_, std::move(layout));
  command_ = &command;
  base_ = region;
  slot_ = region + layout_.first_slot;
}

void RowWriter::leave_rollout() {
  if (!segment_layout_) return;
  layout_ = std::move(*segment_layout_);
  segment_layout_.reset();
  base_ = segment_.data();
  go_to_step(0);
}

void* const* RowWriter::observations() {
  point_at_observations(0);
  return observations_.data();
}

void RowWriter::repeat_observation(uint32_t env) {
  for (size_t i = 0; i < observations_.size(); ++i) {
    const Field& field = layout_.slot.fields[i];
    const uint32_t row = first_in_segment_ + env;
    std::memcpy(field.row(slot_, row), field.row(slot_, row - segment_rows_), field.row_bytes);
  }
}

void RowWriter::put_actions(std::span<const Actions> tensors) {
  std::string dtypes;  // It stays empty.
  write_actions({spec_, layout_, base_, first_in_segment_}, Rows::all(size()), tensors, dtypes);
}

void RowWriter::point_at_actions(uint32_t env) {
  if (command_->has(Command::kInline)) {
    actions_[0] =
        &command_->actions[(first_ + env - command_->first) * layout_.actions[0].row_bytes];
    return;
  }
  for (size_t i = 0; i < actions_.size(); ++i) {
    actions_[i] = layout_.actions[i].row(base_, first_in_segment_ + env);
  }
}

void RowWriter::point_at_observations(uint32_t env) {
  for (size_t i = 0; i < observations_.size(); ++i) {
    observations_[i] = layout_.slot.fields[i].row(slot_, first_in_segment_ + env);
  }
}

double* RowWriter::reward(uint32_t env) const {
  return reinterpret_cast<double*>(layout_.slot.rewards().row(slot_, first_in_segment_ + env));
}

Ending RowWriter::step(uint32_t env, const RowArguments& arguments) {
  reporter_.set_activity(Op::kStep, first_ + env);
  point_at_actions(env);
  return envs_.step(env, {actions_.data(), arguments.shared, arguments.own}, reward(env), info_);
}

bool RowWriter::run_batch(const uint8_t* mask, double* rewards, std::string_view dtypes) {
  reporter_.set_activity(Op::kStep);
  return batch_->step_many({sizeof(ringstep_transitions), size(), mask, actions_.data(),
                            observations_.data(), rewards, terminated_.data(), truncated_.data()},
                           dtypes);
}

bool RowWriter::step_many(const uint8_t* mask, std::string_view dtypes) {
  point_at_actions(0);
  point_at_observations(0);
  return run_batch(mask, reward(0), dtypes);
}

/// Every row starts with this env's action, since a kernel may read those of envs that sit out.
void RowWriter::make_scratch(uint32_t env) {
  DataLayout layout(spec_, size());
  scratch_.resize(layout.bytes(1) + shm::kLine);
  point_at_actions(env);
  for (size_t i = 0; i < actions_.size(); ++i) {
    const Field& field = layout.actions[i];
    for (uint32_t row = 0; row < size(); ++row) {
      std::memcpy(field.row(line_aligned(scratch_.data()), row), actions_[i], field.row_bytes);
    }
  }
  scratch_layout_ = std::move(layout);
}

// A kernel may write the rows of envs that sit out, and the caller may be using those in the slot.
void RowWriter::step_some(std::span<const Range> runs, const uint8_t* mask,
                          std::string_view dtypes) {
  if (!scratch_layout_) make_scratch(runs[0].first);
  const std::vector<Field>& actions = scratch_layout_->actions;
  const SlotLayout& results = scratch_layout_->slot;
  std::byte* const base = line_aligned(scratch_.data());
  std::byte* const slot = base + scratch_layout_->first_slot;
  for (const Range run : runs) {
    point_at_actions(run.first);
    for (size_t i = 0; i < actions.size(); ++i) {
      std::memcpy(actions[i].row(base, run.first), actions_[i], run.count * actions[i].row_bytes);
    }
  }
  for (size_t i = 0; i < actions.size(); ++i) actions_[i] = actions[i].row(base, 0);
  for (size_t i = 0; i < observations_.size(); ++i)
    observations_[i] = results.fields[i].row(slot, 0);
  run_batch(mask, reinterpret_cast<double*>(results.rewards().row(slot, 0)), dtypes);
  for (size_t i = 0; i <= observations_.size(); ++i) {  // The rewards follow the observations.
    const Field& from = results.fields[i];
    for (const Range run : runs) {
      std::memcpy(layout_.slot.fields[i].row(slot_, first_in_segment_ + run.first),
                  from.row(slot, run.first), run.count * from.row_bytes);
    }
  }
}

void RowWriter::reset(uint32_t env, const Seed& seed, std::string_view keywords) {
  reporter_.set_activity(Op::kReset, first_ + env);
  envs_.reset(env, seed, keywords, info_);
}

void RowWriter::restore(uint32_t env, const SavedState& state) {
  reporter_.set_activity(Op::kRestore, first_ + env);
  require_states(states_).restore(env, state, info_);
}

void RowWriter::adopt(uint32_t env, const SavedState& state) {
  reporter_.set_activity(Op::kRestore, first_ + env);
  require_states(states_).adopt(env, state, false);
}

void RowWriter::mark(std::string_view key) {
  grow_dict(info_);
  Encoder encoder(info_);
  encoder.string(key);
  encoder.boolean(true);
}

void RowWriter::mark_restarted(uint32_t env) {
  mark("restarted");
  reporter_.send(first_ + env, RecordKind::kRestarted, {});
}

void RowWriter::send_info(uint32_t env, RecordKind kind) {
  if (command_->has(Command::kNoInfos)) {
    envs_.discard_info(info_);
  } else {
    reporter_.send(first_ + env, kind, info_);
  }
  shm::recycle(info_);
}

void RowWriter::report(uint32_t env) {
  point_at_observations(env);
  values_.clear();
  envs_.observe(env, observations_.data(), values_);
  if (!values_.empty()) reporter_.send(first_ + env, RecordKind::kValues, values_);
  if (!info_.empty()) send_info(env, RecordKind::kInfo);
}

void RowWriter::report_final(uint32_t env) {
  final_.resize(layout_.final_offsets.back());
  for (size_t i = 0; i < observations_.size(); ++i) {
    observations_[i] = final_.data() + layout_.final_offsets[i];
  }
  values_.clear();
  envs_.observe(env, observations_.data(), values_);
  reporter_.send(first_ + env, RecordKind::kFinalObservation, final_.append(values_));
  if (!info_.empty()) send_info(env, RecordKind::kFinalInfo);
}

void RowWriter::report_failure(uint32_t env) {
  if (!info_.empty()) envs_.discard_info(info_);
  shm::recycle(info_);
  reporter_.send_failure(first_ + env, RecordKind::kFailure);
}

void RowWriter::zero_reward(uint32_t env) {
  zero_rewards(reward(env), layout_.slot.rewards().row_bytes / sizeof(double));
}

void RowWriter::copy_flags(uint32_t env, uint32_t count) {
  if (count == 1) {
    *layout_.slot.terminated().row(slot_, first_in_segment_ + env) = std::byte{terminated_[env]};
    *layout_.slot.truncated().row(slot_, first_in_segment_ + env) = std::byte{truncated_[env]};
    return;
  }
  std::memcpy(layout_.slot.terminated().row(slot_, first_in_segment_ + env), &terminated_[env],
              count);
  std::memcpy(layout_.slot.truncated().row(slot_, first_in_segment_ + env), &truncated_[env],
              count);
}

}  // namespace ringstep::internal
