#pragma once

#include <optional>

#include "shm/command_ring.hpp"
#include "worker/stepper.hpp"

namespace ringstep::internal {

/// The worker loop. It never blocks, so a process of its own (see worker_process.hpp) and a caller
/// with `num_workers=0` run the same code.
class Worker {
 public:
  /// The arguments must outlive it. `data_file` gets its size before the kAttach command.
  /// Without `make_policy`, a rollout with a policy fails.
  Worker(shm::Control& control, shm::Bell caller_bell, const os::Handle& data_file, EnvGroup& envs,
         MakePolicy make_policy = {});

  bool can_advance() const;
  /// Runs one command at most, or moves bytes. Throws if shared memory is corrupt.
  void advance();
  /// Whether its envs are built, and have their rows.
  bool attached() const { return stepper_.has_value(); }
  /// Whether it has closed its envs and said so.
  bool closed() const { return closing_ && !reporter_.stalled(); }

  /// Closes the envs for a caller that is gone.
  void abandon();

 private:
  /// Of the current command.
  enum class Stage : uint8_t { kNone, kAwaitingPayload, kRunning, kPaused };

  void execute(std::string_view payload);
  void run_without_rows(std::string_view payload);
  /// Returns how many are left.
  uint32_t run_rows(const CommandRows& rows);
  void start(std::string_view payload);
  void attach(const Value& request);
  void call(uint32_t env, const RowArguments& arguments);
  void close_envs();

  shm::Control& control_;
  shm::Bell caller_bell_;
  shm::LateSegment data_;
  EnvGroup& envs_;
  MakePolicy make_policy_;
  shm::CommandReader<Command> commands_;
  shm::ChannelReader payloads_;
  Reporter reporter_;

  Command command_;
  Stage stage_ = Stage::kNone;
  bool resumed_ = false;
  bool closing_ = false;

  Range rows_;
  bool seeds_globals_ = false;
  bool restarts_ = false;
  uint32_t built_ = 0;
  std::optional<Spec> spec_;
  std::optional<Stepper> stepper_;
  std::string reply_;
};

}  // namespace ringstep::internal
