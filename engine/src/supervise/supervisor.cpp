#include "supervise/supervisor.hpp"

#include <unistd.h>

#include <cstdio>
#include <random>

#include "supervise/placement.hpp"
#include "values/spec_codec.hpp"
#include "shm/os/machine.hpp"

namespace ringstep::internal {
namespace {

using namespace std::chrono_literals;

PoolOptions checked(PoolOptions options, uint32_t size, const Launch& launch) {
  require(size > 0 && size < (1U << 30), "a pool needs from 1 to a billion envs");
  require(!options.worker_timeout || options.worker_timeout->count() > 0,
          "worker_timeout must be positive");
  options.num_workers = std::min(options.num_workers ? *options.num_workers : core_budget(), size);
  if (options.num_workers == 0U) {
    require(launch.local_group != nullptr, "these envs need workers: num_workers cannot be 0");
    require(!options.worker_timeout && options.max_restarts == 0,
            "worker_timeout and max_restarts need workers: num_workers cannot be 0");
  }
  return options;
}

}  // namespace

uint64_t mix(uint64_t seed, uint64_t stream) {
  std::seed_seq sequence{seed, seed >> 32, stream, stream >> 32};
  std::array<uint32_t, 2> words{};
  sequence.generate(words.begin(), words.end());
  return std::bit_cast<uint64_t>(words) >> 1;
}

Supervisor::Supervisor(std::shared_ptr<const Launch> launch, uint32_t size, PoolOptions options,
                       Listener& listener)
    : launch_(std::move(launch)),
      size_(size),
      options_(checked(std::move(options), size, *launch_)),
      listener_(listener),
      workers_(std::max(*options_.num_workers, 1U)),
      crowded_(workers_ + 1 > core_budget()),
      waiter_(crowded_),
      data_file_(shm::anonymous_file("ringstep-data")),
      caller_(open_process(getpid())),
      watches_(workers_),
      futexes_(workers_ + 1),
      seed_(std::random_device()()),
      history_(workers_) {
  bells_.reserve(workers_ + 1);
  for (uint32_t index = 0; index < workers_; ++index) {
    homes_.push_back(home_core(index, workers_));
    order_.push_back(index);
    links_.push_back(start_link(index));
  }
}

std::span<const uint32_t> Supervisor::posting_order() {
  const int core = homes_[0] < 0 ? -1 : shm::current_core();
  if (core != std::exchange(ordered_for_core_, core)) {
    std::ranges::partition(order_, [&](uint32_t index) { return homes_[index] != core; });
  }
  return order_;
}

uint32_t Supervisor::link_of(uint32_t row) const {
  return static_cast<uint32_t>(((uint64_t{row} + 1) * workers_ - 1) / size_);
}

std::unique_ptr<Link> Supervisor::start_link(uint32_t index) {
  const auto first = static_cast<uint32_t>(uint64_t{index} * size_ / workers_);
  const auto count = static_cast<uint32_t>((uint64_t{index} + 1) * size_ / workers_ - first);
  auto link = std::make_unique<Link>(index, first, count, *launch_, local(), data_file_, caller_);
  Encoder encoder(link->blank(Op::kStart).payload);
  encoder.value(Value::Dict{
      {"first", first}, {"count", count}, {"crowded", crowded_}, {"home", homes_[index]}});
  encoder.blob(Tag::kBytes, launch_->config(first, count));
  link->post();
  return link;
}

void Supervisor::attach(Link& link, Seed recovery_seed) {
  Value::Dict request{
      {"total", size_}, {"shapes", shapes_}, {"seed_globals", options_.seed_globals}};
  if (recovery_seed) request.emplace_back("recovery_seed", *recovery_seed);
  link.blank(Op::kAttach).payload = encode(request);
  link.post();
}

bool Supervisor::all_idle() const {
  return std::ranges::all_of(links_, [](auto& link) { return link->idle(); });
}

void Supervisor::wait_for_start() {
  const auto failed = [&] {
    return std::ranges::find_if(links_, [](auto& link) { return !link->failures.empty(); });
  };
  wait([&] { return all_idle() || failed() != links_.end(); }, shm::Time::max(), Wake::kOnAny);
  if (failed() != links_.end()) throw EnvError((*failed())->failures.front());
}

std::shared_ptr<Results> Supervisor::finish_starting() {
  try {
    wait_for_start();
    auto results = Results::create(spec_from_value(decode(links_[0]->spec)), size_, data_file_);
    shapes_ = describe_shapes(results->spec());
    for (const auto& link : links_) attach(*link, std::nullopt);
    wait_for_start();
    started_ = true;
    return results;
  } catch (const std::exception&) {
    // The envs that were built get a moment to close, but the first error is the one to report.
    options_.on_warning = [](const std::string&) {};
    const std::exception_ptr first = std::current_exception();
    try {
      close(1s);
    } catch (const EnvError&) {
      std::rethrow_exception(first);
    }
    throw;
  }
}

void Supervisor::warn(const std::string& message) const {
  if (options_.on_warning) return options_.on_warning(message);
  std::fprintf(stderr, "ringstep: %s\n", message.c_str());
}

bool Supervisor::pump() {
  bool moved = false;
  for (uint32_t index = 0; index < links_.size(); ++index) {
    Link& link = *links_[index];
    if (link.idle() || !link.has_news()) continue;
    moved = true;
    try {
      link.pump(listener_);
    } catch (const shm::Corrupt& corrupt) {
      handle(index, blame(link, corrupt));
    } catch (const Error& error) {
      handle(index, error);
    }
    if (started_ && !closing_ && !links_[index]->failures.empty()) {
      const EnvError& failure = links_[index]->failures.front();
      handle(index, Error(ErrorCode::kWorkerDied,
                          std::string(failure.what()) + ", in a replacement for a worker\n" +
                              failure.failure().traceback,
                          failure.env_index()));
    }
  }
  while (!warnings_.empty()) {
    const std::string message = std::move(warnings_[0]);
    warnings_.pop();
    warn(message);
  }
  return moved;
}

shm::Duration Supervisor::choose_bells(Wake wake, const shm::Bell* doorbell, shm::Time deadline) {
  bells_.clear();
  if (doorbell != nullptr) bells_.push_back(*doorbell);
  // To wait for all, hear only the worker that was started last: one wake-up instead of many.
  for (auto index = order_.rbegin(); index != order_.rend(); ++index) {
    if (links_[*index]->idle()) continue;
    bells_.push_back(links_[*index]->bell());
    if (wake == Wake::kOnAll) break;
  }
  const shm::Duration limit = all_idle() ? 100 * kLookInterval : kLookInterval;
  return deadline == shm::Time::max() ? limit : std::min(limit, deadline - shm::Clock::now());
}

void Supervisor::look() {
  next_look_ = shm::coarse_now() + kLookInterval / 2;
  const shm::Time now = shm::Clock::now();
  for (uint32_t index = 0; index < links_.size(); ++index) {
    Link& link = *links_[index];
    if (link.idle() || link.has_news()) continue;
    const Timeout limit = closing_ ? close_patience_ : options_.worker_timeout;
    std::optional<Error> error = watches_[index].examine(link, now, limit);
    if (std::optional<Error> damage = find_damage(link)) error = std::move(damage);
    // What it published just before it died counts. The next look finds it dead again.
    if (error && (error->code() == ErrorCode::kCorrupt || !link.has_news())) handle(index, *error);
  }
  if (options_.on_wait && !all_idle()) options_.on_wait();
}

void Supervisor::break_down(const Error& error) {
  fault_ = error;
  throw error;
}

void Supervisor::give_up_on(Link& link, const Error& error) {
  if (link.process() != nullptr) link.process()->kill();
  for (Fifo<Pending>& pending = link.pending(); !pending.empty();) pending.pop();
  if (!closing_) break_down(error);
  warn(std::string("while closing, ") + error.what());
}

void Supervisor::handle(uint32_t index, const Error& symptom) {
  // A worker that fails may be the victim of damage that no look has found yet.
  const Error error = symptom.code() == ErrorCode::kCorrupt
                          ? symptom
                          : find_damage(*links_[index]).value_or(symptom);
  // Corruption may have reached other workers' rows, so no restart can mend it.
  const bool can_replace = started_ && !closing_ && error.code() != ErrorCode::kCorrupt;
  if (can_replace && restarts_ < options_.max_restarts) return replace(index, error);
  if (can_replace && options_.max_restarts > 0) {
    const Error spent(error.code(),
                      error.what() + ("\nAll " + std::to_string(restarts_) +
                                      " restarts of max_restarts are used up."),
                      error.env_index());
    if (error.code() == ErrorCode::kTimeout) throw Error(spent);
    return give_up_on(*links_[index], spent);
  }
  if (error.code() == ErrorCode::kTimeout && !closing_) throw Error(error);
  give_up_on(*links_[index], error);
}

void Supervisor::replace(uint32_t index, const Error& error) {
  Link& old = *links_[index];
  old.process()->kill();
  std::unique_ptr<Link> link;
  try {
    link = start_link(index);
  } catch (const shm::Refused& refused) {
    give_up_on(old, Error(ErrorCode::kWorkerDied, error.what() + std::string("\n") + refused.what(),
                          error.env_index()));
  }
  ++restarts_;
  History& history = history_[index];
  history.busy_ns += old.gauges().busy_ns.load(std::memory_order_relaxed);
  attach(*link, mix(seed_, (uint64_t{++history.restarts} << 32) | index));
  journal_.replay(*link);

  // The new worker's envs are fresh, so it answers the old one's steps as restarted. A call that
  // took the worker down is not tried again.
  const Error* crash = old.activity().op == Op::kCall ? &error : nullptr;
  for (size_t i = 0; i < old.pending().size(); ++i) {
    const Pending& pending = old.pending()[i];
    const bool is_call = pending.command.op == Op::kCall;
    if (pending.command.count == 0 || (is_call && pending.command.serial == 0)) continue;
    listener_.on_lost(index, pending, is_call && i == 0 ? crash : nullptr);
    if (is_call && i == 0 && crash != nullptr) continue;
    link->blank(pending.command.op) = pending;
    link->post();
  }
  links_[index] = std::move(link);
  watches_[index] = {};
  warn("restart " + std::to_string(restarts_) + " of " + std::to_string(options_.max_restarts) +
       ": " + error.what());
}

void Supervisor::close(Timeout timeout) {
  const shm::Time deadline = deadline_after(timeout);
  // Whatever happens below, destroying the links kills what is left.
  const std::shared_ptr<void> cleanup(nullptr, [this](void*) {
    links_.clear();
    data_file_ = {};
    caller_ = {};
  });
  closing_ = true;
  close_patience_ = timeout ? Timeout() : kClosePatience;
  for (const auto& link : links_) {
    link->failures.clear();
    if (link->process() != nullptr && link->process()->ended()) continue;
    link->blank(Op::kClose);
    link->post();
  }
  wait([&] { return all_idle(); }, deadline, Wake::kOnAny);

  const shm::Time exit_by = std::min(deadline, shm::Clock::now() + kClosePatience);
  std::optional<EnvError> failure;
  for (const auto& link : links_) {
    if (!failure && !link->failures.empty()) failure = link->failures.front();
    if (link->process() == nullptr) continue;
    if (link->idle()) {
      link->process()->ended(exit_by - shm::Clock::now());
    } else if (timeout > 0s) {
      warn("while closing, " + name_envs(*link) + " did not finish in time; killing the worker");
    }
  }
  if (failure) throw EnvError(*failure);
}

void Supervisor::add_stats(Stats& stats) const {
  stats.restarts = restarts_;
  for (const auto& link : links_) {
    const shm::Gauges& gauges = link->gauges();
    const auto seconds = [](uint64_t ns) { return static_cast<double>(ns) * 1e-9; };
    const double busy =
        seconds(history_[link->index()].busy_ns + gauges.busy_ns.load(std::memory_order_relaxed));
    stats.env_time += busy;
    stats.worker_load.push_back(std::min(busy / stats.elapsed, 1.0));
    const double slowest = seconds(gauges.slowest_ns.load(std::memory_order_relaxed));
    const uint32_t row = gauges.slowest_row.load(std::memory_order_relaxed);
    if (slowest > stats.slowest_env_time && row < size_) {
      stats.slowest_env = row;
      stats.slowest_env_time = slowest;
    }
  }
}

}  // namespace ringstep::internal
