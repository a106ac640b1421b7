#include "transport/shared_memory_link.hpp"

namespace ringstep::internal {

SharedMemoryLink::SharedMemoryLink(uint32_t worker, Range envs, const os::Handle& control_file,
                                   shm::WaitPolicy wait_policy)
    : Link(worker, envs),
      segment_(shm::Segment::create(control_file, sizeof(shm::Control))),
      control_(segment_.as<shm::Control>()),
      commands_(control_),
      barrier_(control_),
      payloads_(shm::to_worker(control_)),
      records_(shm::to_caller(control_)) {
  mailbox_ = &control_.mailbox;
  segment_.hide_from_forks();
  shm::initialize(control_);
  control_.worker = worker;
  control_.wait_policy = wait_policy;
}

bool SharedMemoryLink::write_payload(const Pending& pending) {
  const std::string_view payload = pending.payload;
  const size_t count = payloads_.write(payload.substr(payload.size() - unsent_));
  unsent_ -= count;
  return count != 0;
}

void SharedMemoryLink::send() {
  bool moved = unsent_ != 0 && sent_ != 0 && write_payload(pending()[sent_ - 1]);
  for (; unsent_ == 0 && sent_ < pending().size() && sent_ < shm::kCommandCells; ++sent_) {
    const Pending& next = pending()[sent_];
    unsent_ = next.payload.size();
    if (unsent_ != 0) write_payload(next);
    commands_.push(next.command);
    barrier_.expect(next.command.units());
    moved = true;
  }
  if (moved) worker_bell().ring();
}

void SharedMemoryLink::receive(Listener& listener) {
  cut_short_ = true;
  records_.fill();
  // Store, fence, load, as in Bell: either a worker that found the ring full sees the room that we
  // have just made, or we see that it is stalled.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (control_.stalled.load(std::memory_order_relaxed) != 0) worker_bell().ring();

  // Outside its envs, a worker is only waiting for us to take its messages.
  if (activity().op == Op::kIdle) ++traffic_;
  std::string_view bytes = records_.bytes();
  while (const std::optional<Record> record = take_record(bytes)) {
    if (record->header.kind != RecordKind::kMessage) ++traffic_;
    pass_record(*record, listener);
    records_.consume(sizeof(RecordHeader) + record->body.size());
  }
  // A large record comes in pieces.
  if (bytes.size() >= sizeof(RecordHeader) &&
      item_at<RecordHeader>(bytes).kind != RecordKind::kMessage) {
    ++traffic_;
  }
  cut_short_ = false;
}

void SharedMemoryLink::pump(Listener& listener) {
  // Read the count first: all records of the rows that it covers are then in the channel.
  collected_ += barrier_.collect();
  if (cut_short_ || records_.can_fill()) receive(listener);
  if (unsent_ != 0 && payloads_.has_room()) ++traffic_;
  pass_finished(std::exchange(collected_, 0), listener);
  if (unsent_ != 0 && sent_ == 0) throw shm::Corrupt("it finished a command that it had not read");
  if (!idle()) return send();
  if (!records_.bytes().empty()) throw shm::Corrupt("it sent a record that has no end");
}

void SharedMemoryLink::check_memory() const {
  segment_.check();
  if (!commands_.intact(sent_)) throw shm::Corrupt("its command ring was overwritten");
}

Activity SharedMemoryLink::activity() const {
  Activity now = Activity::of(control_.gauges.activity.load(std::memory_order_relaxed));
  if (!envs().contains(now.row) || now.op == Op::kIdle) now.row = Activity::kEveryRow;
  return now;
}

Load SharedMemoryLink::load() const {
  const shm::Gauges& gauges = control_.gauges;
  return {gauges.busy_ns.load(std::memory_order_relaxed),
          gauges.slowest_ns.load(std::memory_order_relaxed),
          gauges.slowest_row.load(std::memory_order_relaxed)};
}

}  // namespace ringstep::internal
