#pragma once

#include <vector>

#include "protocol/range.hpp"
#include "protocol/record.hpp"
#include "ringstep/engine/options.hpp"
#include "shm/layout.hpp"
#include "shm/os/process.hpp"
#include "transport/fifo.hpp"

namespace ringstep::internal {

/// How a command's rows reach the caller.
enum class Delivery : uint8_t {
  kNone,
  kBatch,  // lock-step: every env at once, in a slot of its own
  kQueue,  // first-ready
  kHeld,   // when the caller asks for these very rows
};

/// A command that is not finished. It is kept whole, for a worker's replacement.
struct Pending {
  Command command;  // `skip` counts the rows that are finished
  Delivery delivery = Delivery::kNone;
  std::string payload;
  std::byte* region = nullptr;  // of a rollout, in this process

  uint32_t row(uint32_t index) const {
    return command.has(Command::kListed) ? item_at<uint32_t>(payload, index)
                                         : command.first + index;
  }
};

/// Hears what workers have done.
class Listener {
 public:
  virtual ~Listener() = default;
  /// Throws shm::Corrupt for one that makes no sense. After a std::bad_alloc it comes again.
  virtual void on_record(uint32_t worker, const Record& record) = 0;
  /// `count` more rows of the command are finished, from `command.skip` on. It must not throw.
  virtual void on_finished(uint32_t worker, const Pending& pending, uint32_t count) = 0;
  /// The worker is gone, so forget what it said of this command's unfinished rows. The command is
  /// sent again, unless it is a call that `crash` describes.
  virtual void on_lost(uint32_t /*worker*/, const Pending& /*pending*/, const Error* /*crash*/) {}
};

/// A worker's time in its envs' steps.
struct Load {
  uint64_t busy_ns = 0;
  uint64_t slowest_ns = 0;  // the mean step of its slowest env
  uint32_t slowest_row = 0;
};

/// How long an env may take over its close, and over any other operation.
struct TimeLimits {
  Timeout operation;
  Timeout close;
  /// Where there is no limit on an operation: the time after which it is reported, once.
  Timeout stuck;
};

/// The caller's end of one worker. This class keeps the unfinished commands; a subclass carries
/// them to the worker, and its results back. None of its methods waits for an env.
class Link {
 public:
  Link(uint32_t worker, Range envs) : worker_(worker), envs_(envs) {}
  Link(const Link&) = delete;
  virtual ~Link() = default;

  uint32_t worker() const { return worker_; }
  Range envs() const { return envs_; }

  /// Fill in the new command, then post it. Until then the link is as it was.
  Pending& new_command(const Command& command) {
    Pending& pending = pending_.next();
    pending.command = command;
    pending.delivery = Delivery::kNone;
    pending.payload.clear();
    return pending;
  }
  /// Does not fail for want of memory.
  void post();

  bool idle() const { return pending_.empty(); }
  const Fifo<Pending>& pending() const { return pending_; }
  /// For a worker that has been killed and will not be replaced.
  void drop_pending();
  /// Has the worker leave out the remaining steps of a pending rollout.
  void halt_rollout();

  /// Whether pump() has something to do. It is called in a spin, so it must be cheap.
  virtual bool has_news() const = 0;
  /// Whether that is more than messages, which a worker that is stuck may send without end.
  virtual bool has_progress() const { return has_news(); }
  /// Passes on what the worker has published, and sends it what now fits. Throws shm::Corrupt.
  /// After a std::bad_alloc, the next call goes on where this one stopped.
  virtual void pump(Listener& listener) = 0;
  /// A hint: before so many more rows, only a failure or a command's end is worth waking for.
  virtual void wake_after(uint32_t /*rows*/) {}
  /// Where a kMailbox command's result arrives; null if this kind of link has no such place.
  const shm::Mailbox* mailbox() const { return mailbox_; }

  /// Changes whenever something other than a message moves between the two sides.
  uint64_t traffic() const { return traffic_; }
  /// With a row of this worker's, or kEveryRow.
  virtual Activity activity() const = 0;
  virtual Load load() const = 0;
  /// Throws shm::Corrupt if the worker could be waiting for a command that was overwritten.
  virtual void check_memory() const {}
  /// What the worker has written about its stack since the last call.
  virtual std::string take_stack() { return {}; }

  /// The worker's process, if it has one on this machine. Watchdog watches it.
  virtual os::Process* process() const { return nullptr; }
  /// For a worker on another machine, which is watched there: what has gone wrong with it.
  virtual std::optional<Error> reported_fault(os::Time /*now*/, const TimeLimits& /*limits*/) {
    return {};
  }
  /// This worker and those that were lost together with it. One restart replaces them all.
  virtual Range lost_workers() const { return {worker_, 1}; }

  virtual std::optional<int> process_id() const;
  /// Waits up to `limit` for the worker to end, and says whether it is known to have.
  virtual bool ended(os::Duration limit);
  /// The same for a worker that has closed its envs, together with the processes that they started.
  bool exited(os::Duration limit);
  virtual void kill();

  /// From the records of start-up and close.
  std::string spec;
  std::vector<EnvError> failures;

 protected:
  /// Sends those of the pending commands that it has not sent yet, if there is room.
  virtual void send() = 0;
  virtual void send_halt(uint32_t /*serial*/) {}
  /// For pump(): the worker has sent this record; it has finished so many more rows.
  void pass_record(const Record& record, Listener& listener);
  void pass_finished(uint32_t units, Listener& listener);

  const shm::Mailbox* mailbox_ = nullptr;
  uint32_t sent_ = 0;  // of the pending commands
  uint64_t traffic_ = 0;

 private:
  uint32_t worker_;
  Range envs_;
  Fifo<Pending> pending_;
};

}  // namespace ringstep::internal
