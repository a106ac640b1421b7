#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

namespace ringstep {

class Batch;
class Rollout;
namespace internal {
enum class FailureKind : uint8_t;
}

enum class ErrorCode {
  kInvalidArgument,  ///< Refused before anything was sent; nothing has changed.
  kNeedsReset,       ///< The same, for an env that this view must reset first.
  kPending,          ///< The same, for an env whose last result has not been taken.
  kNotPending,       ///< A wait for something that was never started.
  kClosed,           ///< The pool is closed, or belongs to the process that forked this one.
  kConcurrent,       ///< Another thread is in a call on this pool.
  kEnv,              ///< An env failed; the exception is an EnvError.
  kWorkerDied,       ///< A worker is gone. Unless it was replaced, only close() is left.
  kTimeout,          ///< A wait or an env took too long. The work is still pending.
  kCorrupt,          ///< Shared memory was overwritten. Only close() is left.
  kResource,         ///< The system refused memory, a descriptor or a process.
};

/// The base of all that ringstep throws.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message, std::optional<uint32_t> env = std::nullopt)
      : std::runtime_error(message), code_(code), env_(env) {}

  ErrorCode code() const { return code_; }
  /// The env to blame, if there is one.
  std::optional<uint32_t> env_index() const { return env_; }

 private:
  ErrorCode code_;
  std::optional<uint32_t> env_;
};

/// What went wrong inside an env.
struct EnvFailure {
  std::string type;  ///< "ValueError", for example
  std::string message;
  std::string traceback;  ///< from a Python env
  std::string exception;  ///< from a Python env: the pickled exception
};

/// An env failed. If it was in a step or a reset, it must be reset before it steps again.
/// If several failed in one call, this is the first one's, and what() goes on to name the others.
class EnvError : public Error {
 public:
  EnvError(uint32_t env, std::string operation, EnvFailure failure, internal::FailureKind kind = {})
      : Error(ErrorCode::kEnv,
              "env " + std::to_string(env) + ": " +
                  (failure.traceback.empty()
                       ? failure.message + " (during " + operation + ")"
                       : operation + " raised " + failure.type + ": " + failure.message),
              env),
        operation_(std::move(operation)),
        failure_(std::move(failure)),
        kind_(kind) {}

  const std::string& operation() const { return operation_; }
  const EnvFailure& failure() const { return failure_; }
  /// After a step, a reset or a restore: the rows of the call's other envs. Otherwise null.
  const std::shared_ptr<Batch>& batch() const { return batch_; }
  /// After a rollout: its results. From an env's failure on, its rows are zero and not valid.
  /// Otherwise null.
  const std::shared_ptr<Rollout>& rollout() const { return rollout_; }
  /// For ringstep's own bindings.
  internal::FailureKind kind() const { return kind_; }

 protected:
  EnvError(const EnvError& first, const std::string& message)
      : Error(ErrorCode::kEnv, message, first.env_index()),
        operation_(first.operation_),
        failure_(first.failure_),
        kind_(first.kind_) {}
  void keep(std::shared_ptr<Batch> batch) { batch_ = std::move(batch); }
  void keep(std::shared_ptr<Rollout> rollout) { rollout_ = std::move(rollout); }

 private:
  std::string operation_;
  EnvFailure failure_;
  internal::FailureKind kind_;
  std::shared_ptr<Batch> batch_;
  std::shared_ptr<Rollout> rollout_;
};

}  // namespace ringstep
