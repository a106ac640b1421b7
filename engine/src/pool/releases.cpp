#include "pool/releases.hpp"

#include <concurrentqueue.h>

#include "pool/data_segment.hpp"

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

void Releases::add_all_in(const Batch& batch) {
  const BatchData& data = batch.internals();
  for (const BatchData::RecordPlace& place : data.places) {
    if (place.kind != RecordKind::kInfo && place.kind != RecordKind::kFinalInfo) continue;
    for (Decoder decoder(data.text(place)); !decoder.done();) {
      const Token token = decoder.next();
      if (token.tag == Tag::kRemote) add(data.env_ids[place.row], token.integer);
    }
  }
}

void Releases::post(Supervisor& supervisor) {
  has_any_.exchange(false, std::memory_order_acquire);
  std::vector<std::string> ids(supervisor.assignment().workers());
  for (std::pair<uint32_t, uint64_t> item; queue_->try_dequeue(item);) {
    ids[supervisor.assignment().worker_of(item.first)].append(bytes_of(item.second));
  }
  for (const auto& link : supervisor.workers().links()) {
    if (ids[link->worker()].empty()) continue;
    link->new_command({.op = Op::kRelease}).payload = ids[link->worker()];
    link->post();
  }
}

}  // namespace ringstep::internal
