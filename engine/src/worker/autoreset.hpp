// Turns single-env semantics into vector semantics. No other code decides when an env resets.
#pragma once

#include <unordered_map>
#include <vector>

#include "protocol/saved_state.hpp"
#include "ringstep/engine/autoreset_mode.hpp"
#include "worker/row_writer.hpp"

namespace ringstep::internal {

/// An env is fresh (not in an episode), running or ended. The mode comes with each step. An env
/// that fails is reported and becomes fresh. Without kAnyState, the caller steps a fresh env only
/// if its episode was lost with a worker, so such a step is reported as a restart.
class Autoreset {
 public:
  /// `recovery_seed`: given to a replacement, whose env i starts from this seed plus i.
  Autoreset(RowWriter& writer, Seed recovery_seed);

  /// Resets the env if it is selected, and otherwise repeats its observation.
  void reset(uint32_t env, const RowArguments& arguments);
  /// Gives the observation and the flags of an env that a restore or a rollout leaves as it is.
  void repeat(uint32_t env);
  void step(uint32_t env, AutoresetMode mode, const RowArguments& arguments);
  /// The same for these envs, through the batched callback. `dtypes`: as in an Action. Only native
  /// envs may be given fewer than all.
  void step_many(AutoresetMode mode, std::string_view dtypes, std::span<const Range> runs);
  /// For kAnyState, before step(): an env that was never reset, or is parked, counts as running.
  void take_as_running(uint32_t env, AutoresetMode mode);

  /// Sets the seed and keywords of the env's next automatic reset, or of all from now on.
  void set_arguments(uint32_t env, const RowArguments& arguments, bool once);

  /// What a snapshot holds of an env besides its state. Throws EnvRaised for one that is
  /// fresh, unless its episode was lost.
  SavedRow saved(uint32_t env) const;
  /// As reset(), with a SavedRow for the keywords.
  void restore(uint32_t env, const RowArguments& arguments);

  /// How often envs have failed, and whether this one has no episode, as after a failure.
  uint64_t failures() const { return failures_; }
  bool fresh(uint32_t env) const { return running_[env] == 0 && !endings_[env]; }

 private:
  struct ResetArguments {
    Seed seed;
    std::string keywords;
  };
  /// What a replacement worker must remember of an env until its first reset.
  struct Recovery {
    bool lost = false;  // whether its episode was lost, and no step has reported that yet
    Seed seed;          // for its first reset
  };
  using ArgumentsByEnv = std::unordered_map<uint32_t, ResetArguments>;

  template <class Work>
  void guarded(uint32_t env, Work&& work);
  bool lost(uint32_t env) const { return !recovery_.empty() && recovery_[env].lost; }
  void restore_lost(uint32_t env, const SavedState& state, const Seed& seed);
  void step_some(std::string_view dtypes, std::span<const Range> runs);
  void report_each(AutoresetMode mode);
  void end_episode(uint32_t env, AutoresetMode mode, Ending ending);
  void step_stopped(uint32_t env, AutoresetMode mode);
  void begin_episode(uint32_t env, const Seed& seed, std::string_view keywords);
  void begin_next_episode(uint32_t env);

  RowWriter& writer_;
  std::vector<Recovery> recovery_;  // empty until an env has needed it
  std::vector<uint8_t> running_;    // doubles as the batched callback's mask
  std::vector<Ending> endings_;
  std::vector<uint32_t> flagged_;   // room for step_many
  std::vector<uint8_t> mask_;       // and for its mask, if it steps only some envs
  ArgumentsByEnv once_, standing_;  // for the next automatic reset only, and for all others
  uint64_t failures_ = 0;
};

}  // namespace ringstep::internal
