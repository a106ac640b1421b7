#pragma once

#include "ringstep/engine/stats.hpp"
#include "supervise/assignment.hpp"
#include "supervise/journal.hpp"
#include "supervise/recovery_seeds.hpp"
#include "supervise/restart_policy.hpp"
#include "supervise/worker_set.hpp"

namespace ringstep::internal {

/// The life of a pool's workers: it starts them, replaces those that fail, and ends them.
class Supervisor final : private WorkerSet::Owner {
 public:
  using MakeSegment = std::function<shm::Segment(const Spec& spec, const os::Handle& file)>;

  /// Starts the workers; finish_starting() must follow. Throws os::Refused.
  Supervisor(std::shared_ptr<const Launch> launch, uint32_t size, PoolOptions options,
             Listener& listener);
  /// Waits for the envs to be built, and gives the workers the data segment that is made for them.
  void finish_starting(const MakeSegment& make_segment);

  const PoolOptions& options() const { return options_; }
  const Assignment& assignment() const { return assignment_; }
  WorkerSet& workers() { return workers_; }
  /// Only for a pool with restarts.
  Journal& journal() { return journal_; }
  bool restarts() const { return options_.max_restarts > 0; }
  /// What EnvStates::checks_states says of env 0.
  bool checks_states() const { return checks_states_; }
  const RecoverySeeds& recovery_seeds() const { return recovery_; }
  void set_seed(uint64_t seed) { recovery_.seed = seed; }
  /// They may be those of a pool with other workers.
  void set_recovery_seeds(const RecoverySeeds& saved) noexcept;
  void add_stats(Stats& stats) const;

  void warn(const std::string& message) const;
  /// Queues a warning until after Link::pump, since the callback for warnings may throw.
  void warn_soon(std::string message) {
    warnings_.push() = std::move(message);
    workers_.flag_trouble();
  }

  /// Queues a worker's message in the same way, for Launch::on_message.
  void pass_on_soon(std::string_view message) {
    messages_.next() = message;
    messages_.push();
    workers_.flag_trouble();
  }

  void throw_if_broken() const {
    if (broken_by_) throw Error(*broken_by_);
  }
  [[noreturn]] void break_pool(const Error& error);
  /// For a wait that has reached its timeout: names the first worker that is still busy.
  [[noreturn]] void throw_timeout(const char* what, Seconds timeout) const;

  /// Closes the envs and ends the workers, and then throws if an env's close did. With no timeout,
  /// a worker is killed once it has spent close_timeout in one env's close or in exiting, or
  /// patience_for_steps() in any other operation. A callback of a wait may call it, unless the envs
  /// run in the caller.
  void close(Timeout timeout);
  /// What became of the first worker that was lost in close(), which only warns of that.
  const std::optional<std::string>& lost_while_closing() const { return lost_while_closing_; }
  /// After close(), once no wait is under way: frees the links, and what replacements would need.
  void release();

 private:
  static constexpr os::Duration kClosePatience = std::chrono::seconds(5);
  static constexpr Seconds kStuckAfter = std::chrono::minutes(5);

  void on_fault(uint32_t worker, const Error& error) override;
  void on_trouble(uint32_t worker) override;
  void on_waiting() override;

  std::unique_ptr<Link> start_worker(uint32_t worker);
  void attach(Link& link, Seed recovery_seed);
  void wait_for_start();
  void replace(Range lost, const Error& error);
  /// Returns the names of the calls whose changes are lost.
  std::set<std::string> take_over(std::unique_ptr<Link> link, const Error& error);
  void give_up_on(Range lost);
  Seconds patience_for_steps() const;
  void wait_for_closing(os::Time deadline);
  void wait_for_exits(os::Time deadline, Timeout close_timeout);

  std::shared_ptr<const Launch> launch_;
  PoolOptions options_;
  Listener& listener_;
  WorkerSet workers_;
  Assignment assignment_;

  PoolPhase phase_ = PoolPhase::kStarting;
  std::string spec_;                 // env 0's, encoded without its bounds
  std::string replacements_config_;  // if they need another than the first workers
  bool checks_states_ = false;
  std::optional<Error> broken_by_;
  std::optional<std::string> lost_while_closing_;
  Fifo<std::string> warnings_, messages_;
  Journal journal_;
  RecoverySeeds recovery_;
  std::vector<uint64_t> earlier_busy_ns_;  // for each worker, of those that it has replaced
  uint32_t restarts_ = 0;
};

/// A well-mixed function of both numbers, for deriving seeds.
uint64_t mix(uint64_t seed, uint64_t stream);

}  // namespace ringstep::internal
