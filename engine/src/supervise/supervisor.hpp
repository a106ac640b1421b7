#pragma once

#include "supervise/journal.hpp"
#include "pool/data_segment.hpp"
#include "supervise/watchdog.hpp"
#include "ringstep/engine/stats.hpp"
#include "shm/waiter.hpp"

namespace ringstep::internal {

/// Starts a pool's workers, waits for them, replaces those that fail, and ends them.
class Supervisor {
 public:
  /// What a wait is for, and so whose news must wake it.
  enum class Wake { kOnAll, kOnAny };

  /// Starts the workers; finish_starting() must follow.
  Supervisor(std::shared_ptr<const Launch> launch, uint32_t size, PoolOptions options,
             Listener& listener);
  /// Waits for the envs to be built, and gives the workers the data segment.
  std::shared_ptr<Results> finish_starting();

  const PoolOptions& options() const { return options_; }
  bool local() const { return options_.num_workers == 0U; }
  uint32_t links() const { return static_cast<uint32_t>(links_.size()); }
  Link& link(uint32_t index) { return *links_[index]; }
  uint32_t link_of(uint32_t row) const;
  /// The links in the order in which to give them work: last those that share the caller's core,
  /// since a worker that wakes there may take it before the others have been told.
  std::span<const uint32_t> posting_order();
  Journal& journal() { return journal_; }
  /// Replacements' seeds follow from this one.
  void set_seed(uint64_t seed) { seed_ = seed; }
  void warn(const std::string& message) const;
  /// For a listener: a warning may throw, on Ctrl-C say, and must not cut a link's pump short.
  void warn_soon(std::string message) { warnings_.push() = std::move(message); }
  void add_stats(Stats& stats) const;

  /// Throws the error that broke the pool, if one has.
  void check() const {
    if (fault_) throw Error(*fault_);
  }
  [[noreturn]] void break_down(const Error& error);

  /// The one wait. Returns true once `done()`, false at the deadline; throws if a worker dies or
  /// is overdue and is not replaced. `doorbell` wakes it too, to look at `done()` again.
  template <class Done>
  bool wait(Done&& done, shm::Time deadline, Wake wake, const shm::Bell* doorbell = nullptr) {
    const auto news = [&] { return has_news() || (doorbell != nullptr && done()); };
    for (bool restless = true;;) {
      restless = pump() || restless;
      if (wake == Wake::kOnAll && done()) return true;
      // Others' progress must not keep a wait for any worker from noticing a dead one.
      if (shm::coarse_now() >= next_look_) look();
      if (done()) return true;
      if (deadline != shm::Time::max() && !local() && shm::Clock::now() >= deadline) return false;
      if (std::exchange(restless, false) && waiter_.linger(news, deadline)) continue;
      const shm::Duration limit = choose_bells(wake, doorbell, deadline);
      shm::Bell::sleep(bells_, futexes_, limit, news);
    }
  }

  /// Closes the envs and ends the workers, and then throws if an env's close did. With no timeout,
  /// a worker is killed once it has spent kClosePatience in one operation.
  void close(Timeout timeout);

 private:
  static constexpr shm::Duration kLookInterval = std::chrono::milliseconds(10);
  static constexpr shm::Duration kClosePatience = std::chrono::seconds(5);

  std::unique_ptr<Link> start_link(uint32_t index);
  void attach(Link& link, Seed recovery_seed);
  void wait_for_start();
  bool all_idle() const;

  bool has_news() const {
    return std::ranges::any_of(links_,
                               [](auto& link) { return !link->idle() && link->has_news(); });
  }
  bool pump();
  shm::Duration choose_bells(Wake wake, const shm::Bell* doorbell, shm::Time deadline);
  void look();
  void handle(uint32_t index, const Error& symptom);
  void replace(uint32_t index, const Error& error);
  void give_up_on(Link& link, const Error& error);

  std::shared_ptr<const Launch> launch_;
  uint32_t size_;
  PoolOptions options_;
  Listener& listener_;
  uint32_t workers_;
  bool crowded_;
  shm::Waiter waiter_;
  shm::Descriptor data_file_, caller_;
  std::vector<std::unique_ptr<Link>> links_;
  std::vector<int> homes_;
  std::vector<uint32_t> order_;
  int ordered_for_core_ = -1;
  std::vector<Watch> watches_;
  std::vector<shm::Bell> bells_;
  std::vector<shm::FutexWait> futexes_;
  shm::Time next_look_{};

  std::string shapes_;
  bool started_ = false;
  bool closing_ = false;
  Timeout close_patience_;
  std::optional<Error> fault_;
  Fifo<std::string> warnings_;
  Journal journal_;
  uint64_t seed_;
  struct History {
    uint32_t restarts = 0;
    uint64_t busy_ns = 0;  // of the workers that were replaced
  };
  std::vector<History> history_;
  uint32_t restarts_ = 0;
};

/// A well-mixed function of both numbers, for deriving seeds.
uint64_t mix(uint64_t seed, uint64_t stream);

}  // namespace ringstep::internal
