#pragma once

#include <memory>
#include <optional>

#include "worker/autoreset.hpp"
#include "worker/load_meter.hpp"
#include "shm/barrier.hpp"
#include "shm/command_ring.hpp"

namespace ringstep::internal {

/// The worker loop. It never blocks, so a process of its own (see serve.hpp) and a caller with
/// `num_workers=0` run the same code.
class Worker {
 public:
  /// How the caller wants a worker process to wait; known after its first command.
  struct Manners {
    bool crowded = true;
    int home_core = -1;
  };

  /// The arguments must outlive it. `data_file` gets its size before the kAttach command.
  Worker(shm::Control& control, const shm::Descriptor& data_file, EnvGroup& envs);

  bool can_advance() const;
  /// Runs one command at most, or moves bytes. Throws if shared memory is corrupt.
  void advance();
  /// Whether it has closed its envs and said so.
  bool closed() const { return closing_ && unpublished_ == 0; }
  const std::optional<Manners>& manners() const { return manners_; }

  /// Closes the envs for a caller that is gone.
  void abandon();

 private:
  void execute(const Command& command, std::string_view payload);
  void start(std::string_view payload);
  void attach(const Value& request);
  void step_all(const Command& command);
  void run_rows(const Command& command, std::string_view payload);
  void call(uint32_t env, const RowArguments& arguments, uint16_t serial);
  void close_envs();
  void publish(uint32_t units);
  void set_stalled(bool stalled);

  shm::Control& control_;
  const shm::Descriptor& data_file_;
  EnvGroup& envs_;
  shm::CommandReader<Command> commands_;
  shm::ChannelReader payloads_;
  shm::Arrival arrival_;
  Reporter reporter_;

  Command command_;
  bool awaiting_payload_ = false;
  uint32_t unpublished_ = 0;  // finished, but their records have not all left
  bool stalled_ = false;
  bool closing_ = false;

  uint32_t first_ = 0, count_ = 0, built_ = 0;
  bool steps_many_ = false;
  std::optional<Manners> manners_;
  std::optional<Spec> spec_;
  std::optional<Stage> stage_;
  std::optional<Autoreset> autoreset_;
  std::optional<LoadMeter> meter_;
  std::string reply_;
};

}  // namespace ringstep::internal
