#pragma once

#include "protocol/command.hpp"
#include "shm/channel.hpp"

namespace ringstep::internal {

/// What a worker tells its caller besides the slot: records, and what it is doing.
class Reporter {
 public:
  explicit Reporter(shm::Control& control)
      : channel_(shm::to_caller(control)), activity_(&control.gauges.activity) {}

  shm::ChannelWriter& channel() { return channel_; }
  const shm::ChannelWriter& channel() const { return channel_; }

  void note(Op op, uint32_t row = Activity::kEveryRow) {
    op_ = op;
    activity_->store(Activity{row, op}.word(), std::memory_order_relaxed);
  }

  void send(uint32_t row, RecordKind kind, std::string_view body, uint16_t serial = 0) {
    channel_.append(bytes_of(RecordHeader{body.size(), row, kind, serial}));
    channel_.append(body);
  }

  /// Sends the exception that is being handled, as a failure of the operation last noted.
  void send_failure(uint32_t row, RecordKind kind, uint16_t serial = 0);

 private:
  shm::ChannelWriter channel_;
  std::atomic<uint64_t>* activity_;
  Op op_ = Op::kIdle;
};

}  // namespace ringstep::internal
