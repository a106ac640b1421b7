#include "transport/link.hpp"

#include <unistd.h>

namespace ringstep::internal {

Link::Link(uint32_t index, uint32_t first, uint32_t count, const Launch& launch, bool local,
           const shm::Descriptor& data_file, const shm::Descriptor& caller)
    : index_(index),
      first_(first),
      count_(count),
      control_file_(shm::anonymous_file("ringstep-control")),
      segment_(shm::Segment::create(control_file_, sizeof(shm::Control))),
      control_(segment_.control()),
      commands_(control_),
      barrier_(control_),
      payloads_(shm::to_worker(control_)),
      records_(shm::to_caller(control_)) {
  shm::initialize(control_);
  if (local) {
    local_envs_ = launch.local_group();
    local_ = std::make_unique<Worker>(control_, data_file, *local_envs_);
  } else {
    stack_file_ = shm::anonymous_file("ringstep-stack");
    const std::array inherited{control_file_.get(), data_file.get(), stack_file_.get(),
                               caller.get()};
    std::string variable = std::string(kWorkerVariable) + '=';
    for (const int fd : inherited) variable += std::to_string(fd) + ' ';
    std::vector<std::string> environment = launch.environment;
    environment.push_back(variable + std::to_string(getpid()));
    process_.emplace(launch.command, environment, launch.directory, inherited);
  }
  control_file_ = {};
}

Pending& Link::blank(Op op) {
  Pending& pending = pending_.push();
  pending.command = {.op = op};
  pending.delivery = Delivery::kNone;
  pending.payload.clear();
  return pending;
}

void Link::post() {
  Pending& pending = pending_[pending_.size() - 1];
  pending.command.payload_bytes = pending.payload.size();
  // A worker that hangs must not look alive because more is asked of it.
  if (pending_.size() == 1) ++traffic_;
  send();
}

void Link::send() {
  bool moved = !payloads_.idle() && payloads_.flush();
  for (; sent_ < pending_.size() && sent_ < shm::kCommandCells; ++sent_) {
    const Pending& pending = pending_[sent_];
    if (!pending.payload.empty()) {
      payloads_.append(pending.payload);
      payloads_.flush();
    }
    commands_.push(pending.command);
    barrier_.expect(pending.command.units());
    moved = true;
  }
  if (moved) shm::Bell(control_.worker_bell).ring();
}

void Link::receive(Listener& listener) {
  if (!records_.fill()) return;
  ++traffic_;
  // Store, fence, load, as in Bell: either a worker that found the ring full sees the room that we
  // have just made, or we see that it is stalled.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (control_.stalled.load(std::memory_order_relaxed) != 0) shm::Bell(control_.worker_bell).ring();

  std::string_view bytes = records_.bytes();
  const size_t size = bytes.size();
  while (const std::optional<Record> record = take_record(bytes)) {
    const RecordHeader& header = record->header;
    if (header.row - first_ >= count_ || header.kind >= RecordKind::kCount) {
      throw shm::Corrupt("it sent a record that makes no sense");
    }
    if (header.kind == RecordKind::kSpec) {
      spec = record->body;
    } else if (header.kind == RecordKind::kWorkerFailure) {
      failures.push_back(decode_failure(header.row, record->body));
    } else {
      listener.on_record(index_, *record);
    }
  }
  records_.consume(size - bytes.size());
}

void Link::pump(Listener& listener) {
  if (local_) local_->advance();
  // The count first: all records of the rows that it covers are then in the channel.
  uint32_t units = barrier_.collect();
  if (records_.can_fill()) receive(listener);
  if (units != 0 || payloads_.can_flush()) ++traffic_;
  while (units != 0) {
    Pending& pending = pending_[0];
    const uint32_t count = std::min(units, pending.command.units());
    listener.on_finished(pending, count);
    units -= count;
    pending.command.skip += count;
    if (pending.command.units() != 0) break;
    shm::recycle(pending.payload);
    pending_.pop();
    --sent_;
  }
  if (!idle()) return send();
  if (!records_.bytes().empty()) throw shm::Corrupt("it sent a record that has no end");
}

void Link::check() const {
  segment_.check();
  if (!commands_.intact(sent_)) throw shm::Corrupt("its command ring was overwritten");
}

Activity Link::activity() const {
  Activity now = Activity::of(control_.gauges.activity.load(std::memory_order_relaxed));
  if (now.row - first_ >= count_ || now.op == Op::kIdle) now.row = Activity::kEveryRow;
  return now;
}

}  // namespace ringstep::internal
