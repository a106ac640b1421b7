#pragma once

#include "ringstep/engine/actions.hpp"
#include "pool/calls.hpp"
#include "pool/latency.hpp"
#include "pool/row_table.hpp"
#include "supervise/supervisor.hpp"

namespace ringstep::internal {

/// One of the views that share a pool.
struct Viewer {
  uint32_t id;
  AutoresetMode mode;
};

/// The one step path, behind Pool and its views in every language. All that takes a Turn throws
/// Error as ErrorCode describes; a start that is refused has changed nothing.
class PoolCore final : private Listener {
 public:
  /// The right to drive the pool, which one thread has at a time.
  class Turn {
   public:
    /// Throws if the pool is in another call, belongs to another process, or, unless `anyway`, is
    /// closed or broken.
    explicit Turn(PoolCore& core, bool anyway = false);
    Turn(const Turn&) = delete;
    // Pairs with the exchange in the constructor.
    ~Turn() { core_.taken_.store(false, std::memory_order_release); }

   private:
    PoolCore& core_;
  };

  PoolCore(std::shared_ptr<const Launch> launch, uint32_t size, PoolOptions options);
  ~PoolCore() override;

  uint32_t size() const { return size_; }
  Rows all() const { return Rows::all(size_); }
  uint32_t num_workers() const { return *supervisor_->options().num_workers; }
  uint32_t worker_of(uint32_t row) const { return supervisor_->link_of(row); }
  const Spec& spec() const { return spec_; }
  bool closed() const { return closed_.load(std::memory_order_relaxed); }
  bool forked() const { return shm::process_generation() != generation_; }
  Viewer new_viewer(AutoresetMode mode);
  /// Answers a question in a turn of its own, even of a pool that is closed, broken or a parent's.
  template <class Question>
  auto peek(Question&& question) {
    if (forked()) return question();
    const Turn turn(*this, true);
    return question();
  }

  void start_reset(const Turn&, Viewer viewer, const Rows& rows, const Arguments& arguments,
                   Delivery delivery);
  /// `values`: for each row, the parts of its action that go by value; or empty.
  void start_step(const Turn&, Viewer viewer, const Rows& rows, std::span<const Actions> actions,
                  std::span<const std::string> values, Delivery delivery);

  /// Lets a view step rows that were never reset, as the heir of a pool that was lost. They answer
  /// as the envs of a replaced worker do.
  void inherit(const Turn&, Viewer viewer, const Rows& rows) {
    require_idle(rows);
    for (size_t i = 0; i < rows.size(); ++i) rows_.set_driver(rows[i], viewer.id);
  }

  /// The lock-step operation that this view has pending, or kIdle.
  Op pending(Viewer viewer) const { return batch_.viewer == viewer.id ? batch_.op : Op::kIdle; }
  /// Whether a wait for it has been cut short.
  bool interrupted() const { return batch_.interrupted; }

  /// These three return rows that failed too; see BatchData::throw_if_failed.
  Batch wait_batch(const Turn&, Viewer viewer, Timeout timeout);
  Batch wait_rows(const Turn&, std::span<const uint32_t> rows, Timeout timeout);
  /// At the timeout it gives what is ready, which may be nothing.
  Batch receive(const Turn&, size_t least, size_t most, Timeout timeout);

  /// Single-env semantics for one row: it is parked at its episode's end, and then needs a reset.
  Viewer new_single_viewer(uint32_t row);
  Batch reset_single(const Turn&, uint32_t viewer, uint32_t row, const Arguments& arguments);
  Batch step_single(const Turn&, uint32_t viewer, uint32_t row, std::span<const Actions> actions,
                    std::span<const std::string> values);

  /// Waits for all that is pending, and returns the results that nobody has asked for.
  std::vector<Batch> drain(const Turn&);
  /// Whether the row was started as kHeld and not yet taken; and whether it is finished too.
  bool held(uint32_t row) const { return rows_.held(row); }
  bool finished(uint32_t row) const { return !rows_.in_flight(row); }
  /// Waits until `done()`, which is tried again on any worker's news and on `doorbell`.
  void wait_until(const Turn&, const std::function<bool()>& done, const shm::Bell& doorbell);

  /// Sets the arguments of automatic resets; see Autoreset::plan.
  void plan(const Turn&, const Rows& rows, const Arguments& arguments, bool once);
  /// Rows may repeat.
  void start_call(const Turn&, const Rows& rows, const Arguments& arguments);
  std::vector<CallTable::Reply> wait_call(const Turn&, Timeout timeout);
  bool call_started() const { return calls_.started(); }
  /// A call and its wait, for a setting that a replacement worker must get too.
  std::vector<CallTable::Reply> set(const Turn&, const Rows& rows, const Arguments& arguments,
                                    const std::string& key);

  /// Lets a worker drop an object, with its next command. Any thread may call this, at any time.
  void release_remote(uint32_t row, uint64_t id);

  std::vector<int> worker_pids(const Turn&);
  Stats stats(const Turn&) const;
  /// Does nothing the second time, or in a forked child.
  void close(Timeout timeout);

 private:
  struct Releases;

  void on_record(uint32_t worker, const Record& record) override;
  void on_finished(const Pending& pending, uint32_t count) override;
  void on_lost(uint32_t worker, const Pending& pending, const Error* crash) override;

  void require_idle(const Rows& rows);
  void group_by_worker(const Rows& rows);
  void start(Command command, uint32_t viewer, const Rows& rows, const Arguments& arguments,
             Delivery delivery, Seed globals_seed);
  void post(const Command& command, const Rows& rows, const Arguments& arguments, Delivery delivery,
            Seed globals_seed = std::nullopt);
  void inline_actions(Command& command) const;
  void post_releases();
  [[noreturn]] void time_out(const char* what, Timeout timeout);
  Batch deliver(BatchPointer data, bool lock_step);

  uint32_t size_;
  uint32_t generation_ = shm::process_generation();
  std::atomic<bool> taken_{false};
  std::atomic<bool> closed_{false};
  std::atomic<uint32_t> viewers_{RowTable::kNobody};
  std::unique_ptr<Releases> releases_;
  std::atomic<bool> has_releases_{false};
  std::unique_ptr<Supervisor> supervisor_;
  RowTable rows_;
  CallTable calls_;
  std::shared_ptr<Results> results_;  // null once closed
  Spec spec_;
  bool uses_mailbox_;

  struct {
    Op op = Op::kIdle;
    uint32_t viewer = RowTable::kNobody;
    uint32_t slot = 0;
    uint32_t unfinished = 0;
    bool interrupted = false;
  } batch_;

  // Scratch space, kept so that a step allocates nothing.
  std::vector<std::vector<uint32_t>> positions_;
  std::vector<uint32_t> taken_rows_;
  std::string dtypes_;

  shm::Time opened_;
  Stats counts_;
  Latency latency_;
};

}  // namespace ringstep::internal
