#pragma once

#include "pool/sender.hpp"

namespace ringstep::internal {

/// Requests of envs other than steps and resets. One is under way at a time, and starting another
/// abandons it. Each gives an encoded reply for each row, or throws the first env's failure.
class Calls {
 public:
  using Replies = std::vector<std::string>;

  Calls(Supervisor& supervisor, Sender& sender, uint32_t pool_size)
      : supervisor_(supervisor), sender_(sender), pool_size_(pool_size) {}

  /// Rows may repeat.
  Replies call(const Rows& rows, Verb verb, const Arguments& arguments);
  /// A kSet that a replacement worker gets too, unless a later one has the same key.
  void set(const Rows& rows, const Arguments& arguments, const std::string& key);

  /// call() in two halves. No other call, step or reset can start until wait() is called. After a
  /// timeout, wait again, or start something else, which drops the call.
  void start_async(const Rows& rows, Verb verb, const Arguments& arguments);
  Replies wait(Timeout timeout);
  bool can_wait() const { return started_; }
  bool async_pending() const { return async_pending_; }
  void require_no_async() const {
    if (async_pending_) throw_async_pending();
  }

  // PoolParts forwards these from Listener.
  void on_record(uint32_t worker, const Record& record);
  void on_finished(const Command& command, uint32_t count);
  void on_lost(uint32_t worker, const Command& command, const Error* crash);

 private:
  struct Reply {
    std::string value;  // empty until it comes
    std::optional<EnvError> failure;
  };

  void start(const Rows& rows, Verb verb, const Arguments& arguments);
  bool is_current(uint16_t serial) const { return started_ && serial == serial_; }
  [[noreturn]] static void throw_async_pending();

  Supervisor& supervisor_;
  Sender& sender_;
  uint32_t pool_size_;

  uint16_t serial_ = 0;
  bool started_ = false;
  bool async_pending_ = false;
  size_t unfinished_ = 0;
  std::vector<Reply> replies_;
  std::vector<std::vector<uint32_t>> positions_;  // of each worker's rows in the request
  std::vector<size_t> received_;                  // from each worker
  std::optional<Error> crash_;                    // if the call cost a worker its life
};

}  // namespace ringstep::internal
