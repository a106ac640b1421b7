#include "worker/rollout_loop.hpp"

namespace ringstep::internal {

/// For StepLoop: the envs that have not failed, with their arguments for one step.
class RolloutLoop::StepRows {
 public:
  /// Consumes this step's values, so make only one StepRows for each step.
  StepRows(RolloutLoop& rollout, const Command& command, uint32_t step) : rollout_(rollout) {
    for (Values& values : rollout.values_) {
      values.current = values.all_steps.next(Tag::kBytes).bytes;
    }
    if (rollout.dtypes_.empty()) return;
    const size_t tensors = rollout.dtypes_.size() / (command.count - 1);
    dtypes_ = rollout.dtypes_.substr((step - 1) * tensors, tensors);
  }

  /// After a failure it gives 0, so that the others go one by one, as a hosted group needs.
  uint32_t size() const { return all() ? rollout_.parts_.writer.size() : 0; }
  template <class Visit>
  void for_each_run(Visit&& visit) const {
    visit(Range{0, size()});
  }
  std::string_view shared() const { return dtypes_; }

  template <class Work>
  void for_each_while(Work&& work) const {
    RowArguments arguments{.shared = dtypes_};
    for (uint32_t env = 0; env < rollout_.parts_.writer.size(); ++env) {
      if (!all() && rollout_.failed_[env] != 0) continue;
      if (!rollout_.values_.empty()) arguments.own = rollout_.values_.at(env).current;
      if (!work(env, arguments)) return;
    }
  }

 private:
  bool all() const { return rollout_.failed_.empty(); }

  const RolloutLoop& rollout_;
  std::string_view dtypes_;
};

template <class Work>
void RolloutLoop::abort_on_failure(uint32_t step, Work&& work) {
  try {
    work();
  } catch (const std::exception&) {
    parts_.reporter.send_failure(parts_.writer.envs().first, RecordKind::kRolloutFailure);
    abort_before(step);
  }
}

void RolloutLoop::abort_before(uint32_t step) {
  aborted_ = true;
  for (uint32_t env = 0; env < parts_.writer.size(); ++env) report_sat_out(env, step);
}

void RolloutLoop::report_sat_out(uint32_t env, uint32_t step) {
  parts_.reporter.send(parts_.writer.envs().first + env, RecordKind::kSatOut, bytes_of(step));
}

void RolloutLoop::begin(const Command& command, std::string_view payload) {
  const Range envs = parts_.writer.envs();
  aborted_ = false;
  failed_.clear();
  values_.clear();
  ArgumentReader arguments(payload);
  for (uint32_t env = 0; env < envs.count; ++env) {
    const RowArguments given = arguments.next(envs.first + env);
    dtypes_ = given.shared;
    if (given.own.empty()) break;
    Decoder& values = values_.emplace_back(Values{Decoder(given.own)}).all_steps;
    for (uint32_t step = 1; step < command.skip; ++step) values.next(Tag::kBytes);
  }
  parts_.reporter.set_activity(Op::kRollout);
  abort_on_failure(command.skip, [&] {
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
  while (step < command.count && !aborted_ && !command.has(Command::kHalted) &&
         halted_.load(std::memory_order_relaxed) != command.rollout.serial) {
    run_step(command, step);
    reporter.finish(1);
    if (++step == command.count) break;
    // A replacement for this worker will go on after the last step that was published.
    if (command.has(Command::kStream)) reporter.publish(Reporter::Ring::kNever);
    if (reporter.stalled() || os::coarse_now() != tick) return command.count - step;
  }
  end();
  reporter.finish(command.count - step);
  return 0;
}

void RolloutLoop::run_step(const Command& command, uint32_t step) {
  auto& [envs, writer, autoreset, reporter, step_loop] = parts_;
  const uint64_t records = reporter.sent();
  const uint64_t failures = autoreset.failures();
  reporter.set_rollout_step(step);
  if (step != 0 && policy_) {
    reporter.set_activity(Op::kPolicy);
    abort_on_failure(step, [&] { policy_->choose_actions(step); });
    if (aborted_) return;
  }
  writer.go_to_step(step);
  if (step == 0) {
    reporter.set_activity(Op::kRollout);
    for (uint32_t env = 0; env < writer.size(); ++env) autoreset.repeat(env);
  } else {
    step_loop.step(command, StepRows(*this, command, step), [](uint32_t /*env*/) { return true; });
    for (uint32_t env = 0; env < failed_.size(); ++env) {
      if (failed_[env] != 0) writer.repeat_observation(env);
    }
  }
  writer.copy_flags(0, writer.size());
  if (reporter.sent() != records) {
    reporter.send(writer.envs().first, RecordKind::kEndOfStep, bytes_of(step));
  }
  if (autoreset.failures() == failures) return;
  // After a failure in step 0, a policy would have no observation.
  if (step == 0 || envs.was_interrupted()) abort_before(step + 1);
  failed_.resize(writer.size());
  for (uint32_t env = 0; env < writer.size(); ++env) {
    if (!autoreset.fresh(env) || failed_[env] != 0) continue;
    failed_[env] = 1;
    report_sat_out(env, step);
    if (!aborted_) writer.repeat_observation(env);
  }
}

}  // namespace ringstep::internal
