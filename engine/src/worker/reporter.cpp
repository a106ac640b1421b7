#include "worker/reporter.hpp"

#include "protocol/rollout.hpp"

namespace ringstep::internal {
namespace {

/// The exception that is being handled.
EnvRaised current_failure() {
  try {
    throw;
  } catch (const EnvRaised& raised) {
    return raised;
  } catch (const Error& error) {
    const bool invalid = error.code() == ErrorCode::kInvalidArgument;
    return {invalid ? FailureKind::kValueError : FailureKind::kRuntimeError, error.what()};
  } catch (const std::exception& error) {
    return {FailureKind::kRuntimeError, error.what()};
  }
}

}  // namespace

void Reporter::send_failure(uint32_t row, RecordKind kind, uint16_t serial) {
  EnvRaised raised = current_failure();
  if (rollout_step_ != 0) {
    raised.failure.message += at_step(rollout_step_ - 1);
  }
  send(row, kind, encode_failure(op_, raised), serial);
  has_failure_ = true;
}

void Reporter::publish(Ring ring) {
  if (!channel_.idle()) channel_.flush();
  if (stalled_ == channel_.idle()) {
    stalled_ = !stalled_;
    // The fence in ring() orders this store; see SharedMemoryLink::receive for the other side.
    control_.stalled.store(stalled_ ? 1 : 0, std::memory_order_relaxed);
  }
  // Whichever worker the caller awaits, it must wake to empty our channel.
  if (stalled_) return caller_bell_.ring();
  // The caller polls this cache line. Written back to back with `finished`, it moves only once.
  if (mail_ != nullptr) control_.mailbox = *std::exchange(mail_, nullptr);
  const uint32_t units = std::exchange(unpublished_, 0);
  const bool has_failure = std::exchange(has_failure_, false);
  if (ring == Ring::kNever) return arrival_.arrive_quietly(units);
  if (ring == Ring::kIfWanted && !has_failure) return arrival_.arrive_midway(units);
  arrival_.arrive(units);
}

}  // namespace ringstep::internal
