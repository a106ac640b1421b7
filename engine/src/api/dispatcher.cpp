#include "ringstep/engine/dispatcher.hpp"

#include <concurrentqueue.h>

#include <mutex>
#include <thread>

#include "api/requests.hpp"
#include "supervise/placement.hpp"

namespace ringstep {
namespace internal {

/// One call of one actor. It lies on the actor's stack, and is the server's until answer().
class Request {
 public:
  Request(EnvIds ids, StepActions step, const Arguments* reset)
      : envs(ids), actions(step), reset_arguments(reset) {}

  void answer() {
    const shm::Word& word = state_;
    // Pairs with the acquires in await. The actor may be gone before the wake, which is harmless:
    // the kernel uses only the address, and every futex wait allows for a false alarm.
    if (state_.exchange(kAnswered, std::memory_order_release) == kAsleep) os::futex_wake(word);
  }

  Batch await() {
    // Actors usually outnumber the cores, so they never spin.
    static const bool sleeps = yielding_burns_quota();
    thread_local shm::Waiter waiter(sleeps ? shm::WaitStage::kSleep : shm::WaitStage::kYield);
    const auto answered = [&] { return state_.load(std::memory_order_acquire) == kAnswered; };
    uint32_t awake = kAwake;
    if (!waiter.spin_then_yield(answered) &&
        state_.compare_exchange_strong(awake, kAsleep, std::memory_order_acquire)) {
      while (!answered()) os::futex_wait(state_, kAsleep, std::chrono::hours(1));
    }
    if (error) std::rethrow_exception(error);
    const internal::BatchData& data = batch->internals();
    if (data.failed) throw data.errors().with(data.survivors());
    return std::move(*batch);
  }

  EnvIds awaited() const { return leftovers.empty() ? envs : leftovers; }

  EnvIds envs;
  StepActions actions;
  const Arguments* reset_arguments;  // null for a step
  /// Envs still busy with a call that was given up. A reset starts once they have finished.
  std::vector<uint32_t> leftovers;
  size_t finished = 0;  // how many of awaited(), from the front, are known to have finished
  std::optional<Batch> batch;
  std::exception_ptr error;

 private:
  enum : uint32_t { kAwake, kAsleep, kAnswered };

  shm::Word state_{kAwake};
};

}  // namespace internal
namespace {

using internal::Delivery;
using internal::PoolCore;
using internal::Request;

Error closed_error() { return {ErrorCode::kClosed, "the dispatcher is closed"}; }

/// A deep copy for one actor: a plain copy would share its text with other threads.
std::exception_ptr copy_of(const Error& error) {
  return std::make_exception_ptr(Error(error.code(), error.what(), error.env_index()));
}

}  // namespace

/// Where requests meet, and the thread that serves them.
class Dispatcher::RequestServer {
 public:
  RequestServer(Pool pool, AutoresetMode mode)
      : pool_(std::move(pool)),
        core_(pool_.internals()),
        view_(core_, mode),
        turn_(std::in_place, core_),
        parts_(**turn_),
        bell_(parts_.supervisor.workers().transport().bell()),
        claimed_(core_.size()),
        thread_([this] { run(); }) {}

  bool forked() const { return core_.forked(); }

  Batch submit(Request& request) {
    if (forked()) const PoolCore::Turn refused(core_);  // It throws, and says why.
    const Visit visit(visitors_);
    // Releases::add says why a token is needed. Held until the answer, it also orders the reuse of
    // the queue's cells.
    const moodycamel::ProducerToken token(queue_);
    if (!token.valid() || !queue_.enqueue(token, &request)) throw std::bad_alloc();
    submitted_.fetch_add(1, std::memory_order_release);  // Pairs with the acquire in admit.
    bell_.ring();
    return request.await();
  }

  void close() {
    std::call_once(closing_, [&] {
      visitors_.fetch_or(kClosed, std::memory_order_relaxed);
      bell_.ring();
      thread_.join();
      turn_.reset();
    });
  }

 private:
  static constexpr uint32_t kClosed = 1U << 31U;

  /// Counts an actor in, so that closing can wait until none touches the server.
  class Visit {
   public:
    explicit Visit(std::atomic<uint32_t>& count) : count_(count) {
      uint32_t seen = count.load(std::memory_order_relaxed);
      do {
        if ((seen & kClosed) != 0) throw closed_error();
      } while (!count.compare_exchange_weak(seen, seen + 1, std::memory_order_relaxed));
    }
    Visit(const Visit&) = delete;
    ~Visit() { count_.fetch_sub(1, std::memory_order_release); }  // Pairs with the load in run.

   private:
    std::atomic<uint32_t>& count_;
  };

  bool closed() const { return (visitors_.load(std::memory_order_relaxed) & kClosed) != 0; }

  void run() {
    const auto has_work = [this] {
      return closed() || submitted_.load(std::memory_order_relaxed) != admitted_ ||
             std::ranges::any_of(active_, [&](Request* request) { return ready(*request); });
    };
    while (!closed()) {
      try {
        parts_.supervisor.workers().wait(has_work, os::Time::max(), internal::Wake::kOnAnyOrThread);
        deliver();
      } catch (const Error& error) {
        report(error);
      } catch (...) {  // PoolOptions::on_wait may throw anything.
        give_up([](const Request&) { return std::current_exception(); });
      }
      admit();
    }
    refusal_ = closed_error();
    report(*refusal_);
    for (; visitors_.load(std::memory_order_acquire) != kClosed; std::this_thread::yield()) admit();
  }

  void admit() {
    const uint32_t submitted = submitted_.load(std::memory_order_acquire);
    for (Request* request = nullptr; admitted_ != submitted && queue_.try_dequeue(request);) {
      ++admitted_;
      if (start(*request)) active_.push_back(request);
    }
  }

  /// Returns false if it has answered with a refusal.
  bool start(Request& request) {
    try {
      if (refusal_) std::rethrow_exception(copy_of(*refusal_));
      post(request);
      claim(request, true);
      return true;
    } catch (...) {
      request.error = std::current_exception();
    }
    request.answer();
    return false;
  }

  void post(Request& request) {
    request.finished = 0;
    request.leftovers.clear();
    for (const uint32_t env : request.envs) {
      if (env >= core_.size()) continue;  // The pool refuses it below.
      if (claimed_[env]) {
        throw Error(ErrorCode::kPending,
                    "env " + std::to_string(env) +
                        " is in another actor's call; give each actor envs of its own",
                    env);
      }
      if (request.reset_arguments != nullptr && parts_.table.held(env))
        request.leftovers.push_back(env);
    }
    if (request.reset_arguments == nullptr) {
      view_.send(*turn_, request.envs, request.actions, Delivery::kHeld);
    } else if (request.leftovers.empty()) {
      view_.send_reset(*turn_, request.envs, *request.reset_arguments, Delivery::kHeld);
    } else {
      std::ranges::sort(request.leftovers);
      request.leftovers.erase(std::ranges::unique(request.leftovers).begin(),
                              request.leftovers.end());
    }
  }

  void claim(const Request& request, bool claimed) {
    for (const uint32_t env : request.awaited()) claimed_[env] = claimed;
  }

  bool ready(Request& request) const {
    const EnvIds envs = request.awaited();
    while (request.finished < envs.size() && !parts_.table.in_flight(envs[request.finished])) {
      ++request.finished;
    }
    return request.finished == envs.size();
  }

  /// Takes a request off the active list, whose order does not matter.
  Request& retire(size_t index) {
    Request& request = *std::exchange(active_[index], active_.back());
    active_.pop_back();
    claim(request, false);
    return request;
  }

  void deliver() {
    for (size_t i = active_.size(); i-- > 0;) {
      if (!ready(*active_[i])) continue;
      Batch batch = parts_.deliveries.wait_rows(active_[i]->awaited());
      parts_.deliveries.retire_rows(active_[i]->awaited(), false);
      Request& request = retire(i);
      if (request.leftovers.empty()) {
        request.batch = std::move(batch);
        request.answer();
      } else if (start(request)) {
        active_.push_back(&request);
      }
    }
  }

  /// Answers each active request for which `error_for` has an error. Its envs stay pending.
  template <class ErrorFor>
  void give_up(ErrorFor&& error_for) {
    for (size_t i = active_.size(); i-- > 0;) {
      active_[i]->error = error_for(*active_[i]);
      if (active_[i]->error) retire(i).answer();
    }
  }

  /// Answers the requests that an error of the wait concerns: a timeout only those that wait for
  /// that worker, and any other error all.
  void report(const Error& error) {
    const ErrorCode code = error.code();
    if (code == ErrorCode::kWorkerDied || code == ErrorCode::kCorrupt) refusal_ = error;
    const auto late = code == ErrorCode::kTimeout ? error.env_index() : std::nullopt;
    const auto stuck = [&](uint32_t env) {
      const internal::Assignment& assignment = parts_.supervisor.assignment();
      return parts_.table.in_flight(env) &&
             assignment.worker_of(env) == assignment.worker_of(*late);
    };
    give_up([&](const Request& request) {
      return !late || std::ranges::any_of(request.awaited(), stuck) ? copy_of(error) : nullptr;
    });
  }

  moodycamel::ConcurrentQueue<Request*> queue_;
  std::atomic<uint32_t> submitted_{0};
  std::atomic<uint32_t> visitors_{0};  // and kClosed
  std::once_flag closing_;

  // The serving thread's own.
  Pool pool_;
  PoolCore& core_;
  internal::View view_;
  std::optional<PoolCore::Turn> turn_;
  internal::PoolParts& parts_;
  shm::Bell bell_;  // the pool's, which actors ring as workers do
  uint32_t admitted_ = 0;
  std::vector<Request*> active_;
  std::vector<bool> claimed_;     // for each env: an active request waits for it
  std::optional<Error> refusal_;  // the answer to all further requests

  std::thread thread_;
};

Dispatcher::Dispatcher(Pool pool, AutoresetMode mode) try
    : server_(std::make_unique<RequestServer>(std::move(pool), mode)) {
} catch (const std::system_error& error) {
  throw Error(ErrorCode::kResource,
              std::string("cannot start the dispatcher's thread: ") + error.what());
}

Dispatcher::~Dispatcher() {
  close();
  if (server_->forked()) std::ignore = server_.release();  // Its thread is the parent's.
}

void Dispatcher::close() {
  if (!server_->forked()) server_->close();
}

Batch Dispatcher::reset(const ResetRequest& request, EnvIds envs) {
  const internal::EncodedReset encoded(request);
  const internal::Arguments arguments = encoded.arguments();
  Request call(envs, {}, &arguments);
  return server_->submit(call);
}

Batch Dispatcher::step(std::span<const Actions> actions, EnvIds envs) {
  Request call(envs, internal::with_data(actions), nullptr);
  return server_->submit(call);
}

}  // namespace ringstep
