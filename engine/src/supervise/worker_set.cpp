#include "supervise/worker_set.hpp"

#include "shm/os/machine.hpp"
#include "values/cast.hpp"

namespace ringstep::internal {

os::Time deadline_after(Seconds timeout) {
  if (timeout > Seconds(1e9)) return os::Time::max();
  if (!(timeout.count() >= 0)) {
    throw Error(ErrorCode::kInvalidArgument,
                "a timeout cannot be " + format_number(timeout.count()));
  }
  return os::Clock::now() + std::chrono::duration_cast<os::Duration>(timeout);
}

WorkerSet::WorkerSet(std::unique_ptr<Transport> transport, Listener& listener, Owner& owner,
                     const Sharing& sharing, Wait wait)
    : transport_(std::move(transport)),
      listener_(listener),
      owner_(owner),
      policies_(wait_policies(*transport_, sharing, wait)),
      waiter_(policies_[0].first_stage),
      watchdogs_(policies_.size()) {}

std::unique_ptr<Link> WorkerSet::connect(uint32_t worker, Range envs) const {
  return transport_->connect(worker, envs, policies_.at(worker));
}

void WorkerSet::install(std::unique_ptr<Link> link) {
  const uint32_t worker = link->worker();
  if (worker == links_.size()) {
    links_.emplace_back();
    order_.push_back(worker);
  }
  links_.at(worker) = std::move(link);
  watchdogs_[worker] = {};
}

void WorkerSet::shut() {
  shut_ = true;
  for (const auto& link : links_) {
    link->kill();
    link->drop_pending();
  }
}

void WorkerSet::throw_shut() {
  throw Error(ErrorCode::kClosed, "the pool was closed during this call");
}

void WorkerSet::clear() {
  links_.clear();
  transport_.reset();
}

void WorkerSet::set_time_limits(const TimeLimits& limits) {
  time_limits_ = limits;
  transport_->set_time_limits(limits);
}

std::span<const uint32_t> WorkerSet::posting_order() {
  const int core = policies_[0].home_core < 0 ? -1 : os::current_core();
  if (core != std::exchange(ordered_for_core_, core)) {
    std::ranges::partition(order_, [&](uint32_t i) { return policies_[i].home_core != core; });
  }
  return order_;
}

void WorkerSet::wake_after(size_t rows) {
  // Once all those rows are finished, at least one busy worker has finished an even share of them.
  const size_t busy = std::ranges::count_if(links_, [](auto& link) { return !link->idle(); });
  const auto share = static_cast<uint32_t>(busy == 0 ? 0 : (rows + busy - 1) / busy);
  for (const auto& link : links_) link->wake_after(share);
}

bool WorkerSet::pump() {
  bool moved = false;
  for (uint32_t worker = 0; worker < links_.size(); ++worker) {
    Link& link = *links_[worker];
    if (link.idle() || !link.has_news()) continue;
    moved = true;
    try {
      link.pump(listener_);
    } catch (const shm::Corrupt& corrupt) {
      report(worker, blame(link, corrupt));
    } catch (const Error& error) {
      report(worker, error);
    }
    if (!trouble_ && links_[worker]->failures.empty()) continue;
    owner_.on_trouble(worker);
    trouble_ = false;  // If that throws, it is called again after the next pump.
  }
  return moved;
}

void WorkerSet::check_workers() {
  next_check_ = os::coarse_now() + kCheckInterval / 2;
  const os::Time now = os::Clock::now();
  for (uint32_t worker = 0; worker < links_.size(); ++worker) {
    Link& link = *links_[worker];
    if (link.idle() || link.has_progress()) continue;
    std::optional<Error> error = watchdogs_[worker].check(link, now, time_limits_);
    if (std::optional<Error> damage = find_damage(link, *transport_)) error = std::move(damage);
    if (!error) continue;
    // What it sent just before it died is taken first. The next check finds it again.
    const bool later =
        link.process() != nullptr &&
        (error->code() == ErrorCode::kTimeout ? link.has_progress() : link.has_news());
    if (error->code() == ErrorCode::kCorrupt || !later) report(worker, *error);
  }
  if (!all_idle()) owner_.on_waiting();
}

void WorkerSet::report(uint32_t worker, const Error& symptom) {
  if (symptom.code() == ErrorCode::kCorrupt) return owner_.on_fault(worker, symptom);
  // A worker may have failed because of damage that no check has found yet.
  owner_.on_fault(worker, find_damage(*links_[worker], *transport_).value_or(symptom));
}

os::Duration WorkerSet::sleep_limit(os::Time deadline) const {
  const os::Duration limit = all_idle() ? 100 * kCheckInterval : kCheckInterval;
  return deadline == os::Time::max() ? limit : std::min(limit, deadline - os::Clock::now());
}

uint32_t WorkerSet::awaited(Wake wake) const {
  // The busy worker that got its command last should finish last: one wake-up instead of many.
  for (auto worker = order_.rbegin(); wake == Wake::kOnAll && worker != order_.rend(); ++worker) {
    if (!links_[*worker]->idle()) return *worker;
  }
  return shm::Bell::kAnyone;
}

}  // namespace ringstep::internal
