// What to do about a worker that has died, overrun its time, or damaged shared memory.
#pragma once

#include "ringstep/engine/error.hpp"

namespace ringstep::internal {

enum class PoolPhase : uint8_t { kStarting, kRunning, kClosing };

enum class Remedy : uint8_t {
  kReplace,     // kill the worker and start another
  kReport,      // throw the error; the worker goes on, and its work stays pending
  kBreakPool,   // kill the worker, and throw the error now and from every later call
  kDropWorker,  // kill the worker and warn
};

struct RestartDecision {
  Remedy remedy;
  bool restarts_used_up = false;  // with a larger max_restarts it would have been replaced

  bool operator==(const RestartDecision&) const = default;
};

struct RestartPolicy {
  uint32_t max_restarts = 0;

  constexpr RestartDecision decide(ErrorCode fault, PoolPhase phase, uint32_t restarts) const {
    if (phase == PoolPhase::kClosing) return {Remedy::kDropWorker};
    // Damage may have reached other workers' rows, and a closed transport can start no worker.
    const bool replaceable =
        phase == PoolPhase::kRunning && fault != ErrorCode::kCorrupt && fault != ErrorCode::kClosed;
    if (replaceable && restarts < max_restarts) return {Remedy::kReplace};
    return {fault == ErrorCode::kTimeout ? Remedy::kReport : Remedy::kBreakPool,
            replaceable && max_restarts > 0};
  }
};

}  // namespace ringstep::internal
