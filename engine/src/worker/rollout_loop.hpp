#pragma once

#include "worker/autoreset.hpp"
#include "worker/load_meter.hpp"
#include "worker/policy_runner.hpp"

namespace ringstep::internal {

/// Runs a kRollout command: the steps of a lock-step command, over and over, with no barrier.
///
/// An env that fails sits out the remaining steps, and the others go on. So their results do not
/// depend on which worker has which env.
class RolloutLoop {
 public:
  /// What it has in common with its Stepper.
  struct Parts {
    const EnvStepping& envs;
    RowWriter& writer;
    Autoreset& autoreset;
    Reporter& reporter;
    LoadMeter& meter;
  };

  RolloutLoop(Parts parts, const shm::Word& halted, const os::Handle& data_file,
              MakePolicy make_policy)
      : parts_(parts), halted_(halted), regions_(data_file), make_policy_(std::move(make_policy)) {}

  /// Returns how many steps are left. It pauses every few milliseconds, so that the worker can
  /// send its records, and a caller that runs it can look for Ctrl-C. The arguments must stay as
  /// they are until it has finished.
  uint32_t run(const Command& command, std::string_view payload, bool resumed);

 private:
  void begin(const Command& command, std::string_view payload);
  void end();
  /// For work that is no env's. If it fails, the worker leaves the rollout before `step`.
  template <class Work>
  void or_leave(uint32_t step, Work&& work);
  void leave_before(uint32_t step);
  /// Tells the caller that the env has no row for this step, or for any later one.
  void sit_out(uint32_t env, uint32_t step);
  void run_step(const Command& command, uint32_t step);
  void step_envs(const Command& command, uint32_t step);
  RowArguments arguments_of(const Command& command, uint32_t step, uint32_t env);

  Parts parts_;
  const shm::Word& halted_;
  shm::RegionMaps regions_;
  MakePolicy make_policy_;

  bool left_ = false;
  std::vector<uint8_t> failed_;  // empty while none has
  // Of given actions:
  std::string_view dtypes_;
  std::vector<Decoder> values_;
  std::optional<PolicyRunner> policy_;  // or else this chooses them
};

}  // namespace ringstep::internal
