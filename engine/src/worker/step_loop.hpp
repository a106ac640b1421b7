#pragma once

#include "worker/autoreset.hpp"
#include "worker/load_meter.hpp"

namespace ringstep::internal {

/// Makes one step of a worker's envs. Lock-step commands, first-ready commands and rollouts all
/// step through this, so they give the same results.
class StepLoop {
 public:
  StepLoop(const RowWriter& writer, Autoreset& autoreset, shm::Gauges& gauges)
      : writer_(writer),
        autoreset_(autoreset),
        meter_(gauges, writer.envs()),
        all_{0, writer.size()} {}

  /// `rows` has the envs and their arguments, with the methods of CommandRows. Unless the envs step
  /// together, `on_written(env)` follows each row, and returns whether to go on.
  template <class EnvRows, class OnWritten>
  void step(const Command& command, const EnvRows& rows, OnWritten on_written) {
    meter_.begin();
    if (command.has(Command::kAnyState)) [[unlikely]] {
      rows.for_each_while([&](uint32_t env, const RowArguments& /*arguments*/) {
        autoreset_.take_as_running(env, command.mode);
        return true;
      });
    }
    if (writer_.steps_together(rows.size())) {
      autoreset_.step_many(command.mode, rows.shared(), runs_of(rows));
      meter_.batch_done(rows.size());
    } else {
      rows.for_each_while(
          [this, &command, on_written](uint32_t env, const RowArguments& arguments) {
            autoreset_.step(env, command.mode, arguments);
            meter_.env_done(env);
            return on_written(env);
          });
    }
    meter_.end();
  }

 private:
  template <class EnvRows>
  std::span<const Range> runs_of(const EnvRows& rows) {
    if (rows.size() == all_.count) return {&all_, 1};  // in whatever order they were named
    runs_.clear();
    rows.for_each_run([&](Range run) { runs_.push_back(run); });
    return runs_;
  }

  const RowWriter& writer_;
  Autoreset& autoreset_;
  LoadMeter meter_;
  Range all_;
  std::vector<Range> runs_;  // kept, so that a step allocates nothing
};

}  // namespace ringstep::internal
