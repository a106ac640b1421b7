#pragma once

#include "transport/link.hpp"

namespace ringstep::internal {

/// Collects the replies to the one call that the caller awaits. Starting another abandons it.
class CallTable {
 public:
  struct Reply {
    std::string value;
    std::optional<EnvError> failure;
  };

  /// `positions[w]`: where worker w's rows stand in the request. Returns the call's serial.
  uint16_t start(size_t rows, const std::vector<std::vector<uint32_t>>& positions) {
    replies_.assign(rows, {});
    positions_ = positions;
    received_.assign(positions.size(), 0);
    unfinished_ = rows;
    crash_.reset();
    started_ = true;
    if (++serial_ == 0) ++serial_;
    return serial_;
  }

  void on_record(uint32_t worker, const Record& record) {
    if (record.header.serial != serial_ || !started_) return;
    if (received_[worker] == positions_[worker].size()) throw shm::Corrupt("it replied too often");
    Reply& reply = replies_[positions_[worker][received_[worker]++]];
    if (record.header.kind == RecordKind::kReply) {
      reply = {std::string(record.body), std::nullopt};
    } else {
      reply.failure = decode_failure(record.header.row, record.body);
    }
  }

  void on_finished(const Command& command, uint32_t count) {
    if (command.serial == serial_ && started_) unfinished_ -= count;
  }

  void on_lost(uint32_t worker, const Command& command, const Error* crash) {
    if (command.serial != serial_ || !started_) return;
    received_[worker] = 0;
    if (crash == nullptr) return;
    crash_ = *crash;
    unfinished_ -= command.units();
  }

  bool started() const { return started_; }
  /// Until take(): whether this row of the request has answered, and without a failure.
  bool succeeded(size_t position) const { return !replies_[position].value.empty(); }
  bool finished() const { return unfinished_ == 0; }

  /// Throws if the call cost a worker its life.
  std::vector<Reply> take() {
    started_ = false;
    if (crash_) throw Error(*crash_);
    return std::move(replies_);
  }

 private:
  uint16_t serial_ = 0;
  bool started_ = false;
  size_t unfinished_ = 0;
  std::vector<Reply> replies_;
  std::vector<std::vector<uint32_t>> positions_;
  std::vector<size_t> received_;
  std::optional<Error> crash_;
};

}  // namespace ringstep::internal
