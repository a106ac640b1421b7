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
  void step(const Command& command, const EnvRows& rows, OnWritten&& on_written) {
    const bool any_state = command.has(Command::kAnyState);
    uint32_t stepped = 0;
    meter_.begin();
    if (writer_.can_step_many() && rows.all()) {
      stepped = writer_.size();
      for (uint32_t env = 0; any_state && env < stepped; ++env) {
        autoreset_.take_as_running(env, command.mode);
      }
      autoreset_.step_many(command.mode, rows.shared());
      on_written(0, stepped);
    } else {
      rows.for_each_while([&](uint32_t env, const RowArguments& arguments) {
        if (any_state) autoreset_.take_as_running(env, command.mode);
        autoreset_.step(env, command.mode, arguments);
        meter_.env_done(env);
        ++stepped;
        return on_written(env, 1);
      });
    }
    meter_.end(stepped);
  }

 private:
  const RowWriter& writer_;
  Autoreset& autoreset_;
  LoadMeter meter_;
};

}  // namespace ringstep::internal
