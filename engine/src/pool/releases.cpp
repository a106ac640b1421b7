#include "pool/releases.hpp"

#include <concurrentqueue.h>

namespace ringstep::internal {

struct Releases::Queue : moodycamel::ConcurrentQueue<std::pair<uint32_t, uint64_t>> {};

Releases::Releases() : queue_(std::make_unique<Queue>()) {}
Releases::~Releases() = default;

void Releases::add(uint32_t env, uint64_t id) {
  // Without a token, moodycamel 1.0.4 touches the queue when this thread exits, which races with
  // the queue's destruction.
  const moodycamel::ProducerToken token(*queue_);
  if (!token.valid() || !queue_->enqueue(token, {env, id})) return;
  has_any_.store(true, std::memory_order_release);  // Pairs with the exchange in post.
}

void Releases::add_all_in(std::string_view records) {
  while (const std::optional<Record> record = take_record(records)) add_all_in(*record);
}

void Releases::add_all_in(const Record& record) {
  const RecordKind kind = record.header.kind;
  if (kind != RecordKind::kInfo && kind != RecordKind::kFinalInfo) return;
  for_each_remote(record.body, [&](uint64_t id) { add(record.header.row, id); });
}

void Releases::post(Supervisor& supervisor) {
  unposted_.resize(supervisor.assignment().workers());
  has_any_.exchange(false, std::memory_order_acquire);
  for (std::pair<uint32_t, uint64_t> item; queue_->try_dequeue(item);) {
    unposted_[supervisor.assignment().worker_of(item.first)].append(bytes_of(item.second));
  }
  for (const auto& link : supervisor.workers().links()) {
    if (unposted_[link->worker()].empty()) continue;
    link->new_command({.op = Op::kRelease}).payload.swap(unposted_[link->worker()]);
    link->post();
  }
}

}  // namespace ringstep::internal
