#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "errors.hpp"
#include "gil.hpp"
#include "interruptions.hpp"
#include "kept_arrays.hpp"
#include "object_reader.hpp"
#include "object_writer.hpp"
#include "pool/pool_core.hpp"
#include "remote_hold.hpp"
#include "supervise/on_exit.hpp"

namespace ringstep::python {

using internal::Turn;
using EnvIdList = std::optional<std::vector<uint32_t>>;  // nothing for all

/// A PoolCore, with the codec for its Python caller. The interpreter lock guards its members.
class PyPool {
 public:
  /// `in_caller`: the envs run in this process.
  PyPool(internal::Launch launch, uint32_t size, PoolOptions options, const nb::object& hooks,
         bool in_caller);
  ~PyPool();

  internal::PoolCore& core() const { return *core_; }
  internal::Rows rows(const EnvIdList& ids) const {
    return ids ? internal::Rows(std::span<const uint32_t>(*ids)) : core().all();
  }
  ObjectReader& reader() { return reader_; }
  ObjectWriter& writer() { return writer_; }
  /// For rollouts with a policy in the caller. It is let go of at close().
  KeptArrays& rollout_memory() { return rollout_memory_; }
  const std::shared_ptr<RemoteCount>& remotes() const { return remotes_; }
  std::string encode(nb::handle object);
  /// Each item of a list, or nothing for None.
  std::vector<std::string> encode_each(nb::handle list);

  /// Runs `work(turn)`. Signal handlers run in there, and may call look() and close().
  template <class Work>
  std::invoke_result_t<Work, const Turn&> drive(Work&& work) {
    const internal::OnExit closing([this] {
      if (must_close_) finish_closing();
    });
    const Turn turn(*core_);
    const Driving driving(*this, turn);
    if (!in_caller_) return work(turn);
    return with_postponed([&] { return work(turn); });
  }

  /// Runs a wait with the interpreter lock released, unless the envs need it right here.
  template <class Wait>
  std::invoke_result_t<Wait> unlocked(Wait&& wait) const {
    return in_caller_ ? wait() : without_gil(wait);
  }

  /// Runs `work(turn)`, which is quick and runs no Python. If another call has the turn, it runs at
  /// the start of the next one instead, so it must own what it refers to.
  template <class Work>
  void now_or_next(Work&& work) {
    if (core_->forked()) return;
    if (turn_ != nullptr) return later_.push_back(std::forward<Work>(work));
    const Turn turn(*core_, true);
    work(turn);
  }

  /// Runs `read(turn)`, even on a pool that is closed, and even inside a call.
  template <class Read>
  auto look(Read&& read) {
    if (inside_call()) return read(*turn_);
    const Turn turn(*core_, true);
    if (!later_.empty()) catch_up(turn);
    return read(turn);
  }
  /// The same with the PoolParts, which works in a forked child too.
  template <class Read>
  auto peek(Read&& read) {
    if (core_->forked()) return core_->peek(read);
    return look([&](const Turn& turn) { return read(std::as_const(*turn)); });
  }

  void close(Timeout timeout);

 private:
  /// Notes which thread has the turn.
  class Driving {
   public:
    Driving(PyPool& pool, const Turn& turn) : pool_(pool) {
      if (!pool.later_.empty()) pool.catch_up(turn);
      pool.turn_ = &turn;
      pool.driver_ = std::this_thread::get_id();
    }
    Driving(const Driving&) = delete;
    ~Driving() { pool_.turn_ = nullptr; }

   private:
    PyPool& pool_;
  };

  static bool has_failed(const Batch& batch) { return batch.internals().failed; }
  static bool has_failed(const std::optional<Batch>& batch) { return batch && has_failed(*batch); }
  static bool has_failed(const std::shared_ptr<const internal::Calls::Replies>& replies) {
    return !replies->failures.empty();
  }
  static bool has_failed(const std::shared_ptr<const internal::RolloutData>& rollout) {
    return rollout->failed();
  }

  /// What PythonGroup has postponed comes first. A stop comes with a result's failure, if any.
  template <class Work>
  static std::invoke_result_t<Work> with_postponed(Work&& work) {
    try {
      if constexpr (std::is_void_v<std::invoke_result_t<Work>>) {
        work();
        raise_postponed();
        return raise_stop();
      } else {
        auto result = work();
        raise_postponed();
        if (!has_failed(result)) raise_stop();
        return result;
      }
    } catch (const Error&) {
      raise_postponed();
      throw;
    }
  }

  bool inside_call() const {
    return turn_ != nullptr && driver_ == std::this_thread::get_id() && !core_->forked();
  }
  void catch_up(const Turn& turn);
  void finish_closing() noexcept;

  bool in_caller_;
  ObjectReader reader_;
  ObjectWriter writer_;
  KeptArrays rollout_memory_;
  std::unique_ptr<internal::PoolCore> core_;
  std::shared_ptr<RemoteCount> remotes_ = std::make_shared<RemoteCount>();

  const Turn* turn_ = nullptr;
  std::thread::id driver_;
  std::vector<std::function<void(const Turn&)>> later_;
  bool must_close_ = false;  // once the call that has the turn is over
};

inline Timeout to_timeout(std::optional<double> seconds) {
  return seconds ? Timeout(Seconds(*seconds)) : std::nullopt;
}

}  // namespace ringstep::python
