#pragma once

#include "worker/autoreset.hpp"
#include "worker/command_rows.hpp"
#include "worker/rollout_loop.hpp"
#include "worker/step_loop.hpp"

namespace ringstep::internal {

/// Steps and resets a worker's envs, and counts each row as finished once it is whole. Lock-step
/// and first-ready commands differ only in how often it publishes.
class Stepper {
 public:
  /// `recovery_seed`: set in a replacement worker; see Autoreset.
  Stepper(EnvGroup& envs, RowWriter writer, Reporter& reporter, shm::Control& control,
          const os::Handle& data_file, Seed recovery_seed, MakePolicy make_policy);
  Stepper(const Stepper&) = delete;

  /// These three return how many rows are left. A first-ready command stops after a row whose
  /// records do not fit into the channel, since the caller would otherwise get it only after the
  /// next.
  uint32_t step(const CommandRows& rows);
  uint32_t reset(const CommandRows& rows);
  uint32_t restore(const CommandRows& rows);
  void set_autoreset(const CommandRows& rows);

  RolloutLoop& rollouts() { return rollouts_; }
  const Autoreset& autoreset() const { return autoreset_; }

 private:
  /// Calls `write(on_written)`, as for StepLoop::step, and publishes rows as the command asks.
  template <class Write>
  uint32_t write_rows(const CommandRows& rows, Write&& write);
  /// The same, with `work(env, arguments)` for each row.
  template <class Work>
  uint32_t write_each(const CommandRows& rows, Work&& work);
  void finish(const Command& command, Range envs);

  EnvStates* states_;  // may be null
  RowWriter writer_;
  Reporter& reporter_;
  Autoreset autoreset_;
  StepLoop loop_;
  RolloutLoop rollouts_;
};

}  // namespace ringstep::internal
