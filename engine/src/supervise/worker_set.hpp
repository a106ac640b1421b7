#pragma once

#include "shm/waiter.hpp"
#include "supervise/placement.hpp"
#include "supervise/watchdog.hpp"
#include "transport/transport.hpp"

namespace ringstep::internal {

/// The time at which a timeout ends. Throws Error (kInvalidArgument) if it is negative or NaN.
os::Time deadline_after(Seconds timeout);
inline os::Time deadline_after(const Timeout& timeout) {
  return timeout ? deadline_after(*timeout) : os::Time::max();
}

/// What must wake a wait, to try its condition again.
enum class Wake : uint8_t {
  kOnAll,          // only the last worker to finish
  kOnAny,          // any worker's news
  kOnAnyOrThread,  // that, or another thread that rings the bell
};

/// A pool's links, and the one wait for them. It finds faults, and leaves the remedy to its owner.
class WorkerSet {
 public:
  /// Any of these may throw, which ends the wait.
  class Owner {
   public:
    virtual ~Owner() = default;
    /// The worker has died, overrun its time or damaged memory. Its link may be replaced here.
    virtual void on_fault(uint32_t worker, const Error& error) = 0;
    /// The worker's link has been pumped, and has `failures`, or flag_trouble() was called
    /// meanwhile.
    virtual void on_trouble(uint32_t /*worker*/) {}
    /// Called about every 10 ms of a wait for workers.
    virtual void on_waiting() {}
  };

  WorkerSet(std::unique_ptr<Transport> transport, Listener& listener, Owner& owner,
            const Sharing& sharing = {}, Wait wait = Wait::kAdaptive);

  Transport& transport() const { return *transport_; }
  const std::vector<std::unique_ptr<Link>>& links() const { return links_; }
  Link& link(uint32_t worker) const { return *links_[worker]; }
  bool all_idle() const {
    return std::ranges::all_of(links_, [](auto& link) { return link->idle(); });
  }

  /// Starts a worker, which joins the set at install(). Throws os::Refused.
  std::unique_ptr<Link> connect(uint32_t worker, Range envs) const;
  /// Adds the next worker's link, or replaces one.
  void install(std::unique_ptr<Link> link);
  /// Kills what is left of the workers. A wait that is under way, or comes later, throws Error
  /// (kClosed) unless it is done.
  void shut();
  /// Kills what is left of the workers, and frees the transport.
  void clear();

  void flag_trouble() { trouble_ = true; }

  const TimeLimits& time_limits() const { return time_limits_; }
  void set_time_limits(const TimeLimits& limits);

  /// The order in which to give the workers work: last those that share the caller's core, since a
  /// worker that wakes there may take the core before the others have been told.
  std::span<const uint32_t> posting_order();

  /// Says that the caller needs so many more first-ready rows, or with 0 any. To wake it for each
  /// would cost as much as a cheap env's step.
  void wake_after(size_t rows);

  /// Returns true once `done()`, or false at the deadline. Unless it `spins`, it sleeps at once.
  template <class Done>
  bool wait(Done&& done, os::Time deadline, Wake wake, bool spins = true) {
    const auto news = [&] { return has_news() || (wake == Wake::kOnAnyOrThread && done()); };
    // Envs in the caller run only while it waits, so it must not give up on them.
    if (transport_->kind() == Transport::Kind::kInCaller) deadline = os::Time::max();
    const bool polls = policies_[0].never_sleeps;
    // The checks below are a small part of a sleep, and much of a quick step.
    if (polls && wake == Wake::kOnAll && !done()) waiter_.poll(news, deadline);
    for (bool may_spin = true;;) {
      may_spin = pump() || may_spin;
      if (wake == Wake::kOnAll && done()) return true;
      // Check before done(), or busy workers could hide a dead one from a wait for any, for ever.
      if (os::coarse_now() >= next_check_) check_workers();
      if (done()) return true;
      if (shut_) throw_shut();
      if (deadline != os::Time::max() && os::Clock::now() >= deadline) return false;
      if (polls) {
        waiter_.poll(news, deadline);
      } else if (!(std::exchange(may_spin, false) && spins &&
                   waiter_.spin_then_yield(news, deadline))) {
        transport_->bell().sleep(sleep_limit(deadline), news, awaited(wake));
      }
    }
  }

 private:
  static constexpr os::Duration kCheckInterval = std::chrono::milliseconds(10);

  bool has_news() const {
    return std::ranges::any_of(links_,
                               [](auto& link) { return !link->idle() && link->has_news(); });
  }
  /// Says whether any link had news.
  bool pump();
  void check_workers();
  [[noreturn]] static void throw_shut();
  void report(uint32_t worker, const Error& symptom);
  os::Duration sleep_limit(os::Time deadline) const;
  uint32_t awaited(Wake wake) const;

  std::unique_ptr<Transport> transport_;
  Listener& listener_;
  Owner& owner_;
  std::vector<shm::WaitPolicy> policies_;
  shm::Waiter waiter_;
  std::vector<std::unique_ptr<Link>> links_;
  std::vector<Watchdog> watchdogs_;
  std::vector<uint32_t> order_;
  int ordered_for_core_ = -1;
  bool trouble_ = false;
  bool shut_ = false;
  TimeLimits time_limits_;
  os::Time next_check_{};
};

}  // namespace ringstep::internal
