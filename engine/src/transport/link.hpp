#pragma once

#include "transport/fifo.hpp"
#include "transport/local_transport.hpp"
#include "shm/os/process.hpp"
#include "worker/worker.hpp"

namespace ringstep::internal {

/// How a command's rows reach the caller.
enum class Delivery : uint8_t {
  kNone,
  kBatch,  // every env at once, in a slot of its own
  kQueue,  // first-ready
  kHeld,   // when the caller asks for these very rows
};

/// A command that is not finished. It is kept whole, for a worker's replacement.
struct Pending {
  Command command;  // `skip` counts the rows that are finished
  Delivery delivery = Delivery::kNone;
  std::string payload;

  uint32_t row(uint32_t index) const {
    uint32_t listed = command.first + index;
    if (command.has(Command::kListed)) std::memcpy(&listed, &payload[index * sizeof listed], 4);
    return listed;
  }
};

/// Hears what workers have done.
class Listener {
 public:
  virtual ~Listener() = default;
  /// Throws shm::Corrupt for one that makes no sense.
  virtual void on_record(uint32_t worker, const Record& record) = 0;
  /// `count` more rows of the command are finished, from `command.skip` on.
  virtual void on_finished(const Pending& pending, uint32_t count) = 0;
  /// The worker is gone, so forget what it said of this command's unfinished rows. The command is
  /// sent again, unless it is a call that `crash` describes.
  virtual void on_lost(uint32_t worker, const Pending& pending, const Error* crash) = 0;
};

/// The caller's end of one worker.
class Link {
 public:
  /// Starts a worker for `count` envs from `first`: a process, or if `local`, a loop that pump()
  /// runs. `caller` is a pidfd of this process. Throws shm::Refused.
  Link(uint32_t index, uint32_t first, uint32_t count, const Launch& launch, bool local,
       const shm::Descriptor& data_file, const shm::Descriptor& caller);

  uint32_t index() const { return index_; }
  uint32_t first() const { return first_; }
  uint32_t count() const { return count_; }
  Process* process() { return process_ ? &*process_ : nullptr; }
  const shm::Gauges& gauges() const { return control_.gauges; }
  const shm::Mailbox& mailbox() const { return control_.mailbox; }
  shm::Bell bell() const { return shm::Bell(control_.caller_bell); }

  /// Fill in the blank command, then post it. It waits here if the command ring is full.
  Pending& blank(Op op);
  void post();

  bool idle() const { return pending_.empty(); }
  Fifo<Pending>& pending() { return pending_; }
  bool has_news() const {
    return barrier_.has_news() || records_.can_fill() || payloads_.can_flush() || local_;
  }
  /// Takes what the worker has published and sends it what fits. Throws shm::Corrupt.
  void pump(Listener& listener);
  /// Throws shm::Corrupt if the worker could be waiting for a command that was overwritten.
  void check() const;

  /// Changes whenever something moves between the two sides.
  uint64_t traffic() const { return traffic_; }
  /// With a row of this worker's, or kEveryRow.
  Activity activity() const;
  /// What the worker has written about its stack since the last call.
  std::string take_stack() { return read_new_text(stack_file_, stack_read_); }

  /// From the records of start-up and close.
  std::string spec;
  std::vector<EnvError> failures;

 private:
  void send();
  void receive(Listener& listener);

  uint32_t index_, first_, count_;
  shm::Descriptor control_file_;  // until the worker has it
  shm::Segment segment_;
  shm::Control& control_;
  shm::CommandWriter<Command> commands_;
  shm::Barrier barrier_;
  shm::ChannelWriter payloads_;
  shm::ChannelReader records_;
  Fifo<Pending> pending_;
  uint32_t sent_ = 0;
  uint64_t traffic_ = 0;

  shm::Descriptor stack_file_;
  off_t stack_read_ = 0;
  std::optional<Process> process_;
  std::unique_ptr<EnvGroup> local_envs_;
  std::unique_ptr<Worker> local_;
};

}  // namespace ringstep::internal
