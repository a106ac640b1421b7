#include "supervise/supervisor.hpp"

#include <cstdio>
#include <random>

#include "protocol/env_errors.hpp"
#include "supervise/on_exit.hpp"
#include "supervise/placement.hpp"
#include "transport/stopwatch.hpp"
#include "values/cast.hpp"
#include "values/spec_codec.hpp"

namespace ringstep::internal {
namespace {

using namespace std::chrono_literals;

PoolOptions checked(PoolOptions options, uint32_t size, const Launch& launch) {
  require(size > 0 && size < (1U << 30), "a pool needs from 1 to a billion envs");
  require(!options.worker_timeout || options.worker_timeout->count() > 0,
          "worker_timeout must be positive");
  require(!options.close_timeout || options.close_timeout->count() > 0,
          "close_timeout must be positive");
  if (options.wait == Wait::kAdaptive && yielding_burns_quota()) options.wait = Wait::kSleep;
  options.num_workers = options.num_workers ? std::min(*options.num_workers, size)
                                            : default_workers(size, launch.env_step, options.wait);
  require(options.num_workers > 0U || (!options.worker_timeout && options.max_restarts == 0),
          "worker_timeout and max_restarts need workers: num_workers cannot be 0");
  return options;
}

Error with_line(const Error& error, ErrorCode code, const std::string& line) {
  return {code, error.what() + ('\n' + line), error.env_index()};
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
      options_(checked(std::move(options), size, *launch_)),
      listener_(listener),
      workers_(launch_->make_transport(size, *options_.num_workers), listener, *this, {},
               options_.wait),
      assignment_(workers_.transport().nodes()),
      journal_(restarts() ? size : 0),
      recovery_{std::random_device()(), std::vector<uint32_t>(assignment_.workers())},
      earlier_busy_ns_(assignment_.workers()) {
  if (options_.num_workers > 0U) options_.num_workers = assignment_.workers();
  workers_.set_time_limits({.operation = options_.worker_timeout, .stuck = kStuckAfter});
  for (uint32_t i = 0; i < assignment_.workers(); ++i) workers_.install(start_worker(i));
}

std::unique_ptr<Link> Supervisor::start_worker(uint32_t worker) {
  const Range envs = assignment_.envs_of(worker);
  const std::string config =
      replacements_config_.empty() ? launch_->config(envs) : replacements_config_;
  std::unique_ptr<Link> link = workers_.connect(worker, envs);
  Encoder encoder(link->new_command({.op = Op::kStart}).payload);
  encoder.value(Value::Dict{{"first", envs.first},
                            {"count", envs.count},
                            {"seed_globals", options_.seed_globals},
                            {"restarts", restarts()}});
  encoder.blob(Tag::kBytes, config);
  link->post();
  return link;
}

void Supervisor::attach(Link& link, Seed recovery_seed) {
  const Range rows = assignment_.node_envs_of(link.worker());
  Value::Dict request{{"first", rows.first}, {"count", rows.count}, {"spec", spec_}};
  if (recovery_seed) request.emplace_back("recovery_seed", *recovery_seed);
  link.new_command({.op = Op::kAttach}).payload = encode(request);
  link.post();
}

void Supervisor::wait_for_start() {
  const auto& links = workers_.links();
  const auto failed = [&] {
    return std::ranges::find_if(links, [](auto& link) { return !link->failures.empty(); });
  };
  workers_.transport().flush();
  workers_.wait([&] { return workers_.all_idle() || failed() != links.end(); }, os::Time::max(),
                Wake::kOnAny);
  if (failed() != links.end()) throw EnvError((*failed())->failures.front());
}

void Supervisor::finish_starting(const MakeSegment& make_segment) {
  try {
    wait_for_start();
    const Value described = decode(workers_.link(0).spec);
    const Spec spec = spec_from_value(described);
    if (const Value* config = described.find("config")) {
      replacements_config_ = config->as<std::string>();
    }
    checks_states_ = described.find("checks_states") != nullptr;
    Transport& transport = workers_.transport();
    transport.set_data(spec, make_segment(spec, transport.data_file()));
    spec_ = encode(spec_to_value(without_bounds(spec), nesting_in(described)));
    for (const auto& link : workers_.links()) attach(*link, std::nullopt);
    wait_for_start();
    phase_ = PoolPhase::kRunning;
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

void Supervisor::set_recovery_seeds(const RecoverySeeds& saved) noexcept {
  recovery_.seed = saved.seed;
  for (size_t i = 0; i < recovery_.restarts.size(); ++i) {
    recovery_.restarts[i] = i < saved.restarts.size() ? saved.restarts[i] : 0;
  }
}

void Supervisor::warn(const std::string& message) const {
  if (options_.on_warning) return options_.on_warning(message);
  std::fprintf(stderr, "ringstep: %s\n", message.c_str());
}

void Supervisor::break_pool(const Error& error) {
  broken_by_ = error;
  throw error;
}

void Supervisor::throw_timeout(const char* what, Seconds timeout) const {
  std::string text;
  std::optional<uint32_t> env;
  for (const auto& link : workers_.links()) {
    if (link->idle()) continue;
    if (const uint32_t row = link->activity().row; row != Activity::kEveryRow) env = row;
    text = name_envs(env ? Range{*env, 1} : link->envs()) + ": ";
    break;
  }
  throw Error(ErrorCode::kTimeout,
              text + what + " has not finished after " + format_number(timeout.count()) +
                  " s; it is still pending",
              env);
}

void Supervisor::on_waiting() {
  if (options_.on_wait) options_.on_wait();
}

void Supervisor::on_trouble(uint32_t worker) {
  while (!messages_.empty()) {
    const std::string message = std::move(messages_[0]);
    messages_.pop();
    launch_->on_message(message);
  }
  const std::vector<EnvError>& failures = workers_.link(worker).failures;
  if (!failures.empty() && phase_ == PoolPhase::kRunning) {
    const EnvError& failure = failures.front();
    const Error error(ErrorCode::kWorkerDied,
                      std::string(failure.what()) + ", in a replacement for a worker\n" +
                          failure.failure().traceback,
                      failure.env_index());
    on_fault(worker, find_damage(workers_.link(worker), workers_.transport()).value_or(error));
  }
  while (!warnings_.empty()) {
    const std::string message = std::move(warnings_[0]);
    warnings_.pop();
    warn(message);
  }
}

void Supervisor::on_fault(uint32_t worker, const Error& error) {
  if (error.code() == ErrorCode::kTimeout && !options_.worker_timeout &&
      phase_ != PoolPhase::kClosing) {
    return warn(std::string("still waiting, as there is no worker_timeout: ") + error.what());
  }
  const Range lost = workers_.link(worker).lost_workers();
  const auto [remedy, used_up] =
      RestartPolicy{options_.max_restarts}.decide(error.code(), phase_, restarts_);
  const std::string line =
      "All " + std::to_string(restarts_) + " restarts of max_restarts are used up.";
  const Error explained = used_up ? with_line(error, error.code(), line) : error;
  switch (remedy) {
    case Remedy::kReplace:
      return replace(lost, error);
    case Remedy::kReport:
      throw Error(explained);
    case Remedy::kBreakPool:
      give_up_on(lost);
      break_pool(explained);
    case Remedy::kDropWorker:
      give_up_on(lost);
      if (error.code() == ErrorCode::kClosed) return;
      if (!lost_while_closing_) lost_while_closing_ = error.what();
      warn(std::string("while closing, ") + error.what());
  }
}

void Supervisor::give_up_on(Range lost) {
  for (uint32_t worker = lost.first; worker < lost.end(); ++worker) {
    workers_.link(worker).kill();
    workers_.link(worker).drop_pending();
  }
  workers_.transport().flush();
}

void Supervisor::replace(Range lost, const Error& error) {
  std::vector<std::unique_ptr<Link>> started;
  try {
    for (uint32_t worker = lost.first; worker < lost.end(); ++worker) {
      workers_.link(worker).kill();
      started.push_back(start_worker(worker));
    }
  } catch (const os::Refused& refused) {
    give_up_on(lost);
    break_pool(with_line(error, ErrorCode::kWorkerDied, refused.what()));
  }
  ++restarts_;
  std::set<std::string> lost_calls;
  try {
    for (std::unique_ptr<Link>& link : started) lost_calls.merge(take_over(std::move(link), error));
  } catch (const std::bad_alloc&) {
    give_up_on(lost);
    break_pool(with_line(error, error.code(), "There was no memory for a restart."));
  }
  workers_.transport().flush();
  std::string names;
  for (const std::string& name : lost_calls) names.append(names.empty() ? "" : ", ").append(name);
  if (!names.empty()) {
    names = "\nThese envs cannot be saved, so what these calls changed is lost: " + names;
  }
  warn("restart " + std::to_string(restarts_) + " of " + std::to_string(options_.max_restarts) +
       ": " + error.what() + names);
}

std::set<std::string> Supervisor::take_over(std::unique_ptr<Link> link, const Error& error) {
  const uint32_t worker = link->worker();
  const Link& old = workers_.link(worker);
  earlier_busy_ns_[worker] += old.load().busy_ns;
  attach(*link, mix(recovery_.seed, (uint64_t{++recovery_.restarts[worker]} << 32) | worker));
  std::set<std::string> lost_calls = journal_.replay(*link);

  // The new worker's envs are fresh, so it answers the old one's steps as restarted. A call into an
  // env that took the worker down is not tried again.
  const bool died_in_call = old.activity().op == Op::kCall;
  for (size_t i = 0; i < old.pending().size(); ++i) {
    const Pending& pending = old.pending()[i];
    const bool calls = is_call(pending.command.op);
    // Start-up and the journal's settings have just been posted anew.
    if (pending.command.count == 0 || (calls && pending.command.call.serial == 0)) continue;
    const bool fatal = calls && i == 0 && died_in_call;
    listener_.on_lost(worker, pending, fatal ? &error : nullptr);
    if (fatal) continue;
    link->new_command({}) = pending;
    link->post();
  }
  workers_.install(std::move(link));
  return lost_calls;
}

void Supervisor::close(Timeout timeout) {
  const os::Time deadline = deadline_after(timeout);
  // Whatever happens below, this kills what is left.
  const OnExit kill_the_rest([this] { workers_.shut(); });
  phase_ = PoolPhase::kClosing;
  workers_.set_time_limits(timeout ? TimeLimits{}
                                   : TimeLimits{patience_for_steps(), options_.close_timeout});
  for (const auto& link : workers_.links()) {
    link->failures.clear();
    if (link->ended(0s)) continue;
    link->halt_rollout();
    link->new_command({.op = Op::kClose});
    link->post();
  }
  workers_.transport().flush();
  wait_for_closing(deadline);

  std::vector<EnvError> failures;
  for (const auto& link : workers_.links()) {
    failures.insert(failures.end(), link->failures.begin(), link->failures.end());
    if (!link->idle() && timeout > 0s) {
      warn("while closing, " + name_envs(link->envs()) +
           " did not finish in time; killing the worker");
    }
  }
  wait_for_exits(deadline, workers_.time_limits().close);
  if (!failures.empty()) throw EnvErrors(failures);
}

void Supervisor::release() {
  workers_.clear();
  launch_.reset();
}

Seconds Supervisor::patience_for_steps() const {
  // Killing the worker of an env that is merely slow would leave its envs' files unfinished.
  uint64_t slowest_ns = 0;
  for (const auto& link : workers_.links())
    slowest_ns = std::max(slowest_ns, link->load().slowest_ns);
  const Seconds ample(10e-9 * static_cast<double>(slowest_ns));
  return std::max<Seconds>(kClosePatience, std::min(ample, options_.close_timeout.value_or(ample)));
}

void Supervisor::wait_for_closing(os::Time deadline) {
  const auto closed = [&] { return workers_.all_idle(); };
  std::string slow;
  while (slow.empty()) {
    const os::Time until = std::min(deadline, os::Clock::now() + kClosePatience);
    if (workers_.wait(closed, until, Wake::kOnAny) || until == deadline) return;
    for (const auto& link : workers_.links()) {
      if (link->pending().size() != 1) continue;  // It is done, or has yet to get to its close.
      const uint32_t row = link->activity().row;
      slow += (slow.empty() ? "" : ", ") +
              name_envs(row == Activity::kEveryRow ? link->envs() : Range{row, 1});
    }
  }
  const bool limited = deadline == os::Time::max() && options_.close_timeout;
  warn("waiting for the close() of " + slow +
       (limited ? ", up to " + format_number(options_.close_timeout->count()) +
                      " s for each env (close_timeout)"
                : ""));
  workers_.wait(closed, deadline, Wake::kOnAny);
}

void Supervisor::wait_for_exits(os::Time deadline, Timeout close_timeout) {
  Stopwatch stopwatch;
  bool told = false;
  for (const auto& link : workers_.links()) {
    if (!link->idle() || link->process() == nullptr) continue;
    while (!link->exited(std::min<os::Duration>(10ms, deadline - os::Clock::now()))) {
      const os::Time now = os::Clock::now();
      if (now >= deadline) return;
      const Timeout limit = exit_limit(*link, close_timeout);
      const Seconds waited = stopwatch.read(now, limit.value_or(kClosePatience));
      if (limit && waited >= *limit) {
        warn(std::string("while closing, ") + blame_for_staying(*link, *limit).what());
        break;
      }
      if (waited >= kClosePatience && !std::exchange(told, true)) {
        warn("waiting for the threads and children of the worker of " + name_envs(link->envs()) +
             " to end (close_timeout). An env should end them in its close()");
      }
      on_waiting();
    }
  }
}

void Supervisor::add_stats(Stats& stats) const {
  stats.restarts = restarts_;
  for (const auto& link : workers_.links()) {
    const Load load = link->load();
    const auto seconds = [](uint64_t ns) { return static_cast<double>(ns) * 1e-9; };
    const double busy = seconds(earlier_busy_ns_[link->worker()] + load.busy_ns);
    stats.env_time += busy;
    stats.worker_load.push_back(std::min(busy / stats.elapsed, 1.0));
    if (seconds(load.slowest_ns) > stats.slowest_env_time &&
        link->envs().contains(load.slowest_row)) {
      stats.slowest_env = load.slowest_row;
      stats.slowest_env_time = seconds(load.slowest_ns);
    }
  }
}

}  // namespace ringstep::internal
