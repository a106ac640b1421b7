#pragma once

#include "worker/policy_runner.hpp"
#include "worker/step_loop.hpp"

namespace ringstep::internal {

/// Runs a kRollout command: the steps of a lock-step command, over and over, with no barrier.
///
/// An env that fails sits out (skips) the remaining steps, and the others go on. So their results
/// do not depend on which worker has which env.
class RolloutLoop {
 public:
  /// The objects that it shares with its Stepper.
  struct Parts {
    const EnvStepping& envs;
    RowWriter& writer;
    Autoreset& autoreset;
    Reporter& reporter;
    StepLoop& step_loop;
  };

  RolloutLoop(Parts parts, const shm::Word& halted, const os::Handle& data_file,
              MakePolicy make_policy)
      : parts_(parts), halted_(halted), regions_(data_file), make_policy_(std::move(make_policy)) {}

  /// Returns how many steps are left. It pauses every few milliseconds, so that the worker can
  /// send its records, and a caller that runs it can look for Ctrl-C. The arguments must stay as
  /// they are until it has finished.
  uint32_t run(const Command& command, std::string_view payload, bool resumed);

 private:
  class StepRows;
  /// The parts of one env's given actions that have no tensor.
  struct Values {
    Decoder all_steps;
    std::string_view current;
  };

  void begin(const Command& command, std::string_view payload);
  void end();
  /// For work that is no env's. If it throws, all envs skip `step` and the later ones.
  template <class Work>
  void abort_on_failure(uint32_t step, Work&& work);
  void abort_before(uint32_t step);
  /// Tells the caller that the env has no row for this step, or for any later one.
  void report_sat_out(uint32_t env, uint32_t step);
  void run_step(const Command& command, uint32_t step);

  Parts parts_;
  const shm::Word& halted_;
  shm::RegionMaps regions_;
  MakePolicy make_policy_;

  bool aborted_ = false;
  std::vector<uint8_t> failed_;  // a flag for each env; empty until one has failed
  // What given actions have besides their rows; see protocol/rollout.hpp.
  std::string_view dtypes_;
  std::vector<Values> values_;
  std::optional<PolicyRunner> policy_;  // empty if the actions are given
};

}  // namespace ringstep::internal
