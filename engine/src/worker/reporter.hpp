#pragma once

#include "protocol/record.hpp"
#include "shm/barrier.hpp"
#include "shm/channel.hpp"

namespace ringstep::internal {

/// What a worker tells its caller besides the slot: what it is doing, records, and its progress.
class Reporter {
 public:
  /// Whether publish() wakes the caller. kIfWanted also does after a failure.
  enum class Ring : uint8_t { kAlways, kIfWanted, kNever };

  Reporter(shm::Control& control, shm::Bell caller_bell)
      : control_(control),
        caller_bell_(caller_bell),
        channel_(shm::to_caller(control)),
        arrival_(control, caller_bell) {}

  void set_activity(Op op, uint32_t row = Activity::kEveryRow) {
    op_ = op;
    // An env never steps twice in a command, so the most frequent operation needs no serial.
    const uint16_t serial = op == Op::kStep ? 0 : ++serial_;
    control_.gauges.activity.store(Activity{row, op, serial}.word(), std::memory_order_relaxed);
  }

  /// Says that the current env waits for its turn to run, or that its operation begins now.
  void set_queued(bool queued) {
    const uint32_t row = Activity::of(control_.gauges.activity.load(std::memory_order_relaxed)).row;
    const Activity now{row, queued ? Op::kQueued : op_, ++serial_};
    control_.gauges.activity.store(now.word(), std::memory_order_relaxed);
  }

  void send(uint32_t row, RecordKind kind, std::string_view body, uint16_t serial = 0) {
    channel_.append(bytes_of(RecordHeader{body.size(), row, kind, serial}), body);
    ++sent_;
  }
  /// How many records it has sent.
  uint64_t sent() const { return sent_; }

  /// A kMessage record, which does not wait for publish(): the env may yet hang or crash. An
  /// empty `body` only sends on what has not fitted so far.
  void send_message(uint32_t row, std::string_view body) {
    if (!body.empty()) send(row, RecordKind::kMessage, body);
    flush();
  }
  /// Has the caller take what fits into the channel, in the middle of a command. Says whether
  /// all has fitted.
  bool flush() {
    if (!channel_.idle()) channel_.flush();
    caller_bell_.ring();
    return channel_.idle();
  }

  /// Sends the exception that is being handled, as a failure of the current activity.
  void send_failure(uint32_t row, RecordKind kind, uint16_t serial = 0);

  /// Which step of a rollout it is in, for failures to name; 0 outside of any.
  void set_rollout_step(uint32_t step) { rollout_step_ = step; }

  /// Counts finished rows, which the caller learns of at the next publish().
  void finish(uint32_t units) { unpublished_ += units; }
  /// The result of a kMailbox command, which must stay as it is until it is published.
  void post_mail(const shm::Mailbox& result) { mail_ = &result; }
  /// Arrives at the barrier, unless the channel is too full for the records that must come first.
  void publish(Ring ring = Ring::kAlways);
  /// Whether publish() must be called again, and whether that would now move something.
  bool stalled() const { return stalled_; }
  bool can_publish() const { return channel_.can_flush(); }

 private:
  shm::Control& control_;
  shm::Bell caller_bell_;
  shm::ChannelWriter channel_;
  shm::Arrival arrival_;
  Op op_ = Op::kIdle;
  uint16_t serial_ = 0;
  const shm::Mailbox* mail_ = nullptr;
  uint64_t sent_ = 0;
  uint32_t rollout_step_ = 0;
  uint32_t unpublished_ = 0;
  bool has_failure_ = false;  // that is not published
  bool stalled_ = false;
};

}  // namespace ringstep::internal
