#include "pool/view.hpp"
#include "protocol/rollout.hpp"
#include "worker/action_writer.hpp"

namespace ringstep::internal {
namespace {

/// Gathers what the steps' actions have besides their rows, as protocol/rollout.hpp describes.
class ActionExtras {
 public:
  ActionExtras(const Spec& spec, View::Staged& staged) : staged_(staged) {
    for (const TensorSpec& tensor : spec.actions) usual_.push_back(static_cast<char>(tensor.dtype));
  }

  /// Steps count from 0. Neither list is kept until a step needs it.
  void add(uint32_t step, std::string_view dtypes, std::span<const std::string> values) {
    if (!dtypes.empty() || !staged_.shared.empty()) {
      while (staged_.shared.size() < step * usual_.size()) staged_.shared += usual_;
      staged_.shared += dtypes.empty() ? usual_ : dtypes;
    }
    if (!values.empty() && staged_.own.empty()) {
      std::string earlier;
      for (uint32_t i = 0; i < step; ++i) Encoder(earlier).blob(Tag::kBytes, {});
      staged_.own.assign(values.size(), earlier);
    }
    for (size_t env = 0; env < staged_.own.size(); ++env) {
      Encoder(staged_.own[env])
          .blob(Tag::kBytes, values.empty() ? std::string_view() : values[env]);
    }
  }

 private:
  View::Staged& staged_;
  std::string usual_;
};

/// One step's part of tensors that have all the steps.
void slice_actions(std::span<const Actions> whole, uint64_t steps, uint32_t step,
                   std::vector<Actions>& out) {
  out.clear();
  for (const Actions& tensor : whole) {
    const size_t count = tensor.count / steps;
    if (count * steps != tensor.count) {
      throw Error(ErrorCode::kInvalidArgument, std::to_string(tensor.count) +
                                                   " elements cannot be the actions of " +
                                                   std::to_string(steps) + " steps");
    }
    out.emplace_back(static_cast<const char*>(tensor.data) + step * count * size_of(tensor.dtype),
                     tensor.dtype, count);
  }
}

/// Writes the actions of all steps in one pass. False if something is wrong with them.
bool write_all_steps(const ActionRows& target, uint32_t rows, std::span<const Actions> tensors,
                     std::string& dtypes) {
  try {
    write_actions(target, Rows::all(rows), tensors, dtypes);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

View::Staged View::stage_rollout(const Turn& turn, const RolloutRequest& request) {
  Rollouts& rollouts = turn->deliveries.rollouts();
  Staged staged{rollouts.make(request.steps),
                {.op = Op::kRollout, .mode = mode_, .flags = step_flags_}};
  staged.data->rests_after_ending =
      mode_ == AutoresetMode::kNextStep || (mode_ == AutoresetMode::kDisabled && step_flags_ == 0);
  const RolloutData& data = *staged.data;
  Command& command = staged.command;
  command.rollout = {data.lease->extent(), rollouts.next_serial(), !request.policy.empty()};
  if (!request.infos) command.flags |= Command::kNoInfos;
  if (turn->supervisor.restarts()) command.flags |= Command::kStream;
  if (command.rollout.has_policy) {
    staged.shared = request.policy;
    return staged;
  }

  ActionRows target{core_.spec(), data.layout, data.lease->data(), core_.size()};
  if (!request.actions_of &&
      write_all_steps(target, data.steps * core_.size(), request.tensors, dtypes_)) {
    for (uint32_t step = 0; !dtypes_.empty() && step < data.steps; ++step) staged.shared += dtypes_;
    return staged;
  }
  // Tensors come here only for an error that names the step and the env.
  require(data.steps != 0 || request.actions_of,
          "a rollout of 0 steps takes an empty tensor for each of an action's");
  ActionExtras extras(core_.spec(), staged);
  std::vector<Actions> slice;
  for (uint32_t step = 0; step < data.steps; ++step) {
    if (!request.actions_of) slice_actions(request.tensors, data.steps, step, slice);
    const StepActions actions = request.actions_of ? request.actions_of(step) : StepActions{slice};
    target.first = size_t{step + 1} * core_.size();
    try {
      write_actions(target, core_.all(), actions.tensors, dtypes_);
    } catch (const Error& error) {
      if (request.actions_of) throw;
      throw Error(error.code(), error.what() + at_step(step), error.env_index());
    }
    extras.add(step, dtypes_, actions.values);
  }
  return staged;
}

void View::require_ready(const Turn& turn) const {
  turn->calls.require_no_async();
  turn->deliveries.require_idle(core_.all());
  turn->table.require_driver(core_.all(), id_);
}

void View::start_rollout(const Turn& turn, const Staged& staged) {
  require_ready(turn);
  const Rows rows = core_.all();
  const Arguments arguments{.shared = staged.shared, .own = staged.own};
  turn->sender.prepare({.command = staged.command,
                        .rows = rows,
                        .arguments = arguments,
                        .delivery = Delivery::kBatch,
                        .rollout_steps = staged.data->steps + 1,
                        .rollout_region = staged.data->lease->data()});

  turn->calls.drop();
  turn->deliveries.expect_rollout(staged.data, id_);
  turn->sender.post(rows);
}

std::shared_ptr<const RolloutData> View::wait_rollout(const Turn& turn, Timeout timeout) {
  if (pending(*turn) != Op::kRollout) {
    throw Error(ErrorCode::kNotPending, "there is no rollout to wait for");
  }
  shown_ = Delivery::kBatch;
  return turn->deliveries.wait_rollout(timeout);
}

}  // namespace ringstep::internal
