#include "worker/rollout_loop.hpp"

namespace ringstep::internal {

template <class Work>
void RolloutLoop::or_leave(uint32_t step, Work&& work) {
  try {
    work();
  } catch (const std::exception&) {
    parts_.reporter.send_failure(parts_.writer.envs().first, RecordKind::kRolloutFailure);
    leave_before(step);
  }
}

void RolloutLoop::leave_before(uint32_t step) {
  left_ = true;
  for (uint32_t env = 0; env < parts_.writer.size(); ++env) sit_out(env, step);
}

void RolloutLoop::sit_out(uint32_t env, uint32_t step) {
  parts_.reporter.send(parts_.writer.envs().first + env, RecordKind::kSatOut, bytes_of(step));
}

void RolloutLoop::begin(const Command& command, std::string_view payload) {
  const Range envs = parts_.writer.envs();
  left_ = false;
  failed_.clear();
  values_.clear();
  ArgumentReader arguments(payload);
  for (uint32_t env = 0; env < envs.count; ++env) {
    const RowArguments given = arguments.next(envs.first + env);
    dtypes_ = given.shared;
    if (given.own.empty()) break;
    Decoder& values = values_.emplace_back(given.own);
    for (uint32_t step = 1; step < command.skip; ++step) values.next(Tag::kBytes);
  }
  parts_.reporter.set_activity(Op::kRollout);
  or_leave(command.skip, [&] {
    if (command.rollout.region.bytes == 0) {
      throw EnvRaised(FailureKind::kMemoryError,
                      "its node has too little memory; split it into shorter ones");
    }
    parts_.writer.enter_rollout(command, regions_.map(command.rollout.region));
    if (!command.rollout.has_policy) return;
    parts_.reporter.set_activity(Op::kPolicy);
    policy_.emplace(make_policy_, std::exchange(dtypes_, {}), parts_.writer);
  });
}

void RolloutLoop::end() {
  parts_.writer.leave_rollout();
  parts_.reporter.set_rollout_step(0);
  policy_.reset();
}

uint32_t RolloutLoop::run(const Command& command, std::string_view payload, bool resumed) {
  Reporter& reporter = parts_.reporter;
  if (!resumed) begin(command, payload);
  const os::Time tick = os::coarse_now();
  uint32_t step = command.skip;
  while (step < command.count && !left_ && !command.has(Command::kHalted) &&
         halted_.load(std::memory_order_relaxed) != command.rollout.serial) {
    run_step(command, step);
    reporter.finish(1);
    if (++step == command.count) break;
    // A replacement for this worker will go on after the last step that was published.
    if (command.has(Command::kStream)) reporter.publish(true);
    if (reporter.stalled() || os::coarse_now() != tick) return command.count - step;
  }
  end();
  reporter.finish(command.count - step);
  return 0;
}

void RolloutLoop::run_step(const Command& command, uint32_t step) {
  auto& [envs, writer, autoreset, reporter, meter] = parts_;
  const uint64_t records = reporter.sent();
  const uint64_t failures = autoreset.failures();
  reporter.set_rollout_step(step);
  if (step != 0 && policy_) {
    reporter.set_activity(Op::kPolicy);
    or_leave(step, [&] { policy_->choose_actions(step); });
    if (left_) return;
  }
  writer.go_to_step(step);
  if (step == 0) {
    reporter.set_activity(Op::kRollout);
    for (uint32_t env = 0; env < writer.size(); ++env) autoreset.repeat(env);
  } else {
    step_envs(command, step);
  }
  writer.copy_flags(0, writer.size());
  if (reporter.sent() != records) {
    reporter.send(writer.envs().first, RecordKind::kEndOfStep, bytes_of(step));
  }
  if (autoreset.failures() == failures) return;
  // After a failure in step 0, a policy would have no observation.
  if (step == 0 || envs.was_interrupted()) leave_before(step + 1);
  failed_.resize(writer.size());
  for (uint32_t env = 0; env < writer.size(); ++env) {
    if (!autoreset.fresh(env) || failed_[env] != 0) continue;
    failed_[env] = 1;
    sit_out(env, step);
    if (!left_) writer.repeat_observation(env);
  }
}

RowArguments RolloutLoop::arguments_of(const Command& command, uint32_t step, uint32_t env) {
  RowArguments arguments;
  if (!dtypes_.empty()) {
    const size_t tensors = dtypes_.size() / (command.count - 1);
    arguments.shared = dtypes_.substr((step - 1) * tensors, tensors);
  }
  if (!values_.empty()) arguments.own = values_.at(env).next(Tag::kBytes).bytes;
  return arguments;
}

void RolloutLoop::step_envs(const Command& command, uint32_t step) {
  auto& [envs, writer, autoreset, reporter, meter] = parts_;
  meter.begin();
  if (writer.can_step_many() && failed_.empty() && !command.has(Command::kAnyState)) {
    autoreset.step_many(command.mode, arguments_of(command, step, 0).shared);
    return meter.end(writer.size());
  }
  for (uint32_t env = 0; env < writer.size(); ++env) {
    const RowArguments arguments = arguments_of(command, step, env);
    if (!failed_.empty() && failed_[env] != 0) {
      writer.repeat_observation(env);
      continue;
    }
    if (command.has(Command::kAnyState)) autoreset.take_as_running(env, command.mode);
    autoreset.step(env, command.mode, arguments);
    meter.env_done(env);
  }
  meter.end(writer.size());
}

}  // namespace ringstep::internal
