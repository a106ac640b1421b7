#pragma once

#include "worker/autoreset.hpp"
#include "worker/load_meter.hpp"

namespace ringstep::internal {

/// Makes one step of a worker's envs. Lock-step commands, first-ready commands and rollouts all
/// step through this, so they give the same results.
class StepLoop {
 public:
  StepLoop(const RowWriter& writer, Autoreset& autoreset, shm::Gauges& gauges)
      : writer_(writer), autoreset_(autoreset), meter_(gauges, writer.envs()) {}

  /// `rows` has the envs and their arguments, behind all(), shared() and for_each_while() as in
  /// CommandRows. `on_written(env, count)` follows each run of rows, and returns whether to go on.
  template <class EnvRows, class OnWritten>
  void step(const Command& command, const EnvRows& rows, OnWritten on_written) {
    meter_.begin();
    if (command.has(Command::kAnyState)) [[unlikely]] {
      rows.for_each_while([&](uint32_t env, const RowArguments& /*arguments*/) {
        autoreset_.take_as_running(env, command.mode);
        return true;
      });
    }
    if (writer_.can_step_many() && rows.all()) {
      autoreset_.step_many(command.mode, rows.shared());
      meter_.batch_done();
      on_written(0, writer_.size());
    } else {
      rows.for_each_while(
          [this, &command, on_written](uint32_t env, const RowArguments& arguments) {
            autoreset_.step(env, command.mode, arguments);
            meter_.env_done(env);
            return on_written(env, 1);
          });
    }
    meter_.end();
  }

 private:
  const RowWriter& writer_;
  Autoreset& autoreset_;
  LoadMeter meter_;
};

}  // namespace ringstep::internal
