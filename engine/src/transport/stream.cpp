#include "transport/stream.hpp"

namespace ringstep::internal {

void Stream::Handoff::append(std::string_view more) {
  // Take back what the reader has not taken yet, so that the order is kept.
  std::unique_ptr<std::string> bytes = take();
  if (!bytes) bytes = std::make_unique<std::string>();
  bytes->append(more);
  bytes_.store(bytes.release(), std::memory_order_release);  // Pairs with the exchange in take.
}

std::optional<std::string> Stream::next_message() {
  // Whatever the carrier waited for before its first message has come.
  waiting_since_.store(os::Time::max(), std::memory_order_relaxed);
  const auto ready = [&] { return closed() || !to_node_.empty(); };
  while (!closed()) {
    if (const std::unique_ptr<std::string> frames = to_node_.take()) return std::move(*frames);
    if (node_busy_) return "";
    shm::Bell(carrier_bell_).sleep(std::chrono::hours(1), ready);
  }
  return std::nullopt;
}

void Stream::mark_sent() {
  waiting_since_.store(os::Clock::now(), std::memory_order_relaxed);
  shm::Bell(sent_bell_).ring();
}

void Stream::deliver(std::string_view reply) {
  waiting_since_.store(os::Time::max(), std::memory_order_relaxed);
  node_busy_ = reply.ends_with('\1');
  if (reply.size() > 1) pass_to_pool(reply.substr(0, reply.size() - 1));
}

void Stream::fail(ErrorCode code, const std::string& what) {
  std::string frame;
  append_frame(frame, {.kind = FrameKind::kLost}, [&] { frame += encode_fault({{code, what}}); });
  pass_to_pool(frame);
}

void Stream::pass_to_pool(std::string_view frames) {
  to_pool_.append(frames);
  caller_bell().ring();
}

void Stream::send(std::string_view frames) {
  unsent_ = true;
  to_node_.append(frames);
  shm::Bell(carrier_bell_).ring();
}

void Stream::wait_until_sent() {
  // Only speed depends on this, so it may give up.
  const auto sent = [&] { return waiting_since() != os::Time::max(); };
  if (std::exchange(unsent_, false))
    shm::Bell(sent_bell_).sleep(std::chrono::milliseconds(5), sent);
}

void Stream::close() {
  closed_.store(true, std::memory_order_relaxed);
  shm::Bell(carrier_bell_).ring();
}

}  // namespace ringstep::internal
