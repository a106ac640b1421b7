#include "transport/link.hpp"

#include <thread>

#include "shm/channel.hpp"

namespace ringstep::internal {

void Link::post() {
  Pending& pending = pending_.push();
  pending.command.payload_bytes = pending.payload.size();
  // Only a first command counts as traffic, or more commands would make a hung worker look alive.
  if (pending_.size() == 1) ++traffic_;
  send();
}

void Link::drop_pending() {
  while (!pending_.empty()) pending_.pop();
  sent_ = 0;
}

void Link::halt_rollout() {
  for (size_t i = 0; i < pending_.size(); ++i) {
    Command& command = pending_[i].command;
    if (command.op != Op::kRollout) continue;
    command.flags |= Command::kHalted;  // for a replacement
    send_halt(command.rollout.serial);
  }
}

void Link::pass_record(const Record& record, Listener& listener) {
  const RecordHeader& header = record.header;
  if (!envs_.contains(header.row) || header.kind >= RecordKind::kCount) {
    throw shm::Corrupt("it sent a record that makes no sense");
  }
  if (header.kind == RecordKind::kSpec) spec = record.body;
  if (header.kind == RecordKind::kWorkerFailure) {
    failures.push_back(decode_failure(header.row, record.body));
  }
  listener.on_record(worker_, record);
}

void Link::pass_finished(uint32_t units, Listener& listener) {
  while (units != 0) {
    ++traffic_;
    Pending& pending = pending_[0];
    const uint32_t count = std::min(units, pending.command.units());
    listener.on_finished(worker_, pending, count);
    units -= count;
    pending.command.skip += count;
    if (pending.command.units() != 0) break;
    shm::recycle(pending.payload);
    pending_.pop();
    --sent_;
  }
}

std::optional<int> Link::process_id() const {
  return process() != nullptr ? std::optional(process()->id()) : std::nullopt;
}

bool Link::ended(os::Duration limit) { return process() != nullptr && process()->ended(limit); }

bool Link::exited(os::Duration limit) {
  if (!ended(limit)) return false;
  if (process() == nullptr || !process()->has_left_children()) return true;
  std::this_thread::sleep_for(limit);
  return false;
}

void Link::kill() {
  if (process() != nullptr) process()->kill();
}

}  // namespace ringstep::internal
