#pragma once

#include "shm/pool_bell.hpp"
#include "transport/frame.hpp"

namespace ringstep::internal {

/// Joins a pool to a *carrier*: a thread that takes messages to one node's Relay, by whatever
/// means, and brings the replies back. The pool's side never blocks. A carrier runs
///
///     while (auto message = stream.next_message()) {
///       auto reply = start_exchange(*message);  // with Relay::exchange, on the node
///       stream.mark_sent();
///       stream.deliver(reply.get());
///     }
class Stream {
 public:
  explicit Stream(shm::PoolBell caller_bell) : pool_bell_(std::move(caller_bell)) {}

  // ---- The carrier's side ----

  /// Waits until the pool has sent something, or gives an empty message at once if the node has
  /// unfinished commands. Nothing once the stream is closed.
  std::optional<std::string> next_message();
  void mark_sent();
  void deliver(std::string_view reply);
  /// Tells the pool that the node is lost; the carrier then ends. `what` follows the envs' numbers.
  void fail(ErrorCode code, const std::string& what);
  /// Whether the pool's caller is in a wait for a lock-step batch just now.
  bool caller_awaits_batch() const { return caller_bell().awaits_one(); }
  bool closed() const { return closed_.load(std::memory_order_relaxed); }

  // ---- The pool's side ----

  void send(std::string_view frames);
  bool has_frames() const { return !to_pool_.empty(); }
  std::unique_ptr<std::string> take_frames() { return to_pool_.take(); }
  /// Returns once the carrier has sent those frames, or is held up by an earlier message's reply.
  /// A carrier in Python cannot run while the caller does, so this lets it go first.
  void wait_until_sent();
  /// When the carrier began to wait for the node; Time::max() if it is not waiting.
  os::Time waiting_since() const { return waiting_since_.load(std::memory_order_relaxed); }
  void close();

 private:
  /// Bytes from one thread to another. Whichever thread holds the pointer owns them.
  class Handoff {
   public:
    ~Handoff() { take(); }
    bool empty() const { return bytes_.load(std::memory_order_relaxed) == nullptr; }
    std::unique_ptr<std::string> take() {
      return std::unique_ptr<std::string>(bytes_.exchange(nullptr, std::memory_order_acquire));
    }
    void append(std::string_view more);

   private:
    std::atomic<std::string*> bytes_{nullptr};
  };

  shm::Bell caller_bell() const { return pool_bell_.bell(); }
  void pass_to_pool(std::string_view frames);

  shm::BellWords carrier_bell_{}, sent_bell_{};
  shm::PoolBell pool_bell_;
  Handoff to_node_, to_pool_;
  std::atomic<os::Time> waiting_since_{os::Clock::now()};  // first, for the relay to start
  std::atomic<bool> closed_{false};
  bool unsent_ = false;     // the pool's own: send() has come since wait_until_sent()
  bool node_busy_ = false;  // the carrier's own
};

}  // namespace ringstep::internal
