#pragma once

#include "pool/calls.hpp"
#include "pool/deliveries.hpp"
#include "shm/os/fork.hpp"

namespace ringstep::internal {

/// The parts of a pool that only the thread whose turn it is may touch. It passes what workers
/// report to the part that asked for it.
struct PoolParts final : private Listener {
  PoolParts(std::shared_ptr<const Launch> launch, uint32_t size, PoolOptions options);

  Supervisor supervisor;
  RowTable table;
  Releases releases;
  Sender sender{supervisor, releases};
  Calls calls{supervisor, sender, table.size()};
  Deliveries deliveries{supervisor, table, releases};

 private:
  void on_record(uint32_t worker, const Record& record) override;
  void on_finished(uint32_t worker, const Pending& pending, uint32_t count) override;
  void on_lost(uint32_t worker, const Pending& pending, const Error* crash) override;
};

/// The pool behind every language's classes: it opens, gives out turns, and closes. View steps it.
class PoolCore {
 public:
  /// The right to drive the pool, which one thread has at a time. `turn->` gives the PoolParts.
  class Turn {
   public:
    /// Throws if the pool is in another call, belongs to another process, or, unless
    /// `even_if_closed`, is closed or broken.
    explicit Turn(PoolCore& core, bool even_if_closed = false);
    Turn(const Turn&) = delete;
    // Pairs with the exchange in the constructor.
    ~Turn() { core_.taken_.store(false, std::memory_order_release); }

    PoolParts& operator*() const { return *core_.parts_; }
    PoolParts* operator->() const { return core_.parts_.get(); }

   private:
    PoolCore& core_;
  };

  /// Starts the workers and builds the envs.
  PoolCore(std::shared_ptr<const Launch> launch, uint32_t size, PoolOptions options);
  ~PoolCore();

  // Any thread may call these, at any time.
  uint32_t size() const { return parts_->table.size(); }
  Rows all() const { return Rows::all(size()); }
  uint32_t num_workers() const { return *parts_->supervisor.options().num_workers; }
  const Spec& spec() const { return spec_; }
  bool closed() const { return closed_.load(std::memory_order_relaxed); }
  bool forked() const { return os::process_generation() != generation_; }
  uint32_t new_view_id() { return views_.fetch_add(1, std::memory_order_relaxed) + 1; }
  /// Lets a worker drop an object that the caller knew as a Remote.
  void release_remote(uint32_t env, uint64_t id);

  // These take a turn of their own, even of a pool that is closed or broken.
  /// Reads something of the parts. It works in a forked child too.
  template <class Read>
  auto peek(Read&& read) {
    if (forked()) return read(std::as_const(*parts_));
    const Turn turn(*this, true);
    return read(std::as_const(*parts_));
  }
  std::vector<int> worker_pids() { return worker_pids(Turn(*this, true)); }
  Stats stats() { return stats(Turn(*this, true)); }
  /// Does nothing the second time. In a forked child it only lets go of the data segment.
  void close(Timeout timeout);

  // The same, for one who has the turn.
  static std::vector<int> worker_pids(const Turn& turn);
  Stats stats(const Turn& turn) const;
  void close(const Turn& turn, Timeout timeout);
  /// close() for a callback of the call that has this turn, such as a signal's Python handler. That
  /// call must be followed by close(), which frees what it may still use. Envs that run in the
  /// caller are closed only then, since one of them may be in mid-step.
  void close_inside_call(const Turn& turn, Timeout timeout);

 private:
  void close_envs(const Turn& turn, Timeout timeout);
  Stats current_stats() const;

  uint32_t generation_ = os::process_generation();
  std::atomic<bool> taken_{false};
  std::atomic<bool> closed_{false};
  std::atomic<uint32_t> views_{RowTable::kNobody};
  std::unique_ptr<PoolParts> parts_;
  Spec spec_;
  os::Time opened_ = os::Clock::now();
  Stats final_stats_;
  bool envs_closed_ = false;
};

using Turn = PoolCore::Turn;

}  // namespace ringstep::internal
