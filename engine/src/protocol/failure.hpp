// How an env's failure travels to the caller. A change here needs a new shm::kLayoutVersion.
#pragma once

#include <string>
#include <string_view>

#include "protocol/command.hpp"
#include "ringstep/engine/error.hpp"

namespace ringstep::internal {

/// What code may branch on. EnvFailure::type is only for people to read.
enum class FailureKind : uint8_t {
  // A Python env's own exception, which has a traceback:
  kException,
  kInterrupt,  // KeyboardInterrupt or SystemExit
  // A native env's failure, or a refusal of ringstep's. Each is named for Python's nearest class.
  kValueError,
  kTypeError,
  kAttributeError,
  kRuntimeError,
  kMemoryError,
  kCount,
};

/// How an env reports that it failed.
struct EnvRaised : std::exception {
  /// For the kinds that have no traceback. EnvFailure::type becomes the kind's name.
  EnvRaised(FailureKind failure_kind, std::string message);
  /// For a Python env's own exception.
  EnvRaised(FailureKind failure_kind, EnvFailure raised)
      : kind(failure_kind), failure(std::move(raised)) {}

  const char* what() const noexcept override { return failure.message.c_str(); }

  FailureKind kind;
  EnvFailure failure;
};

std::string encode_failure(Op op, const EnvRaised& raised);
/// Throws Error (kCorrupt).
EnvError decode_failure(uint32_t row, std::string_view bytes);

}  // namespace ringstep::internal
