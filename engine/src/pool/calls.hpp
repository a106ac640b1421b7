#pragma once

#include <list>
#include <map>

#include "pool/sender.hpp"

namespace ringstep::internal {

/// Requests of envs other than steps and resets. One is under way at a time, and starting another
/// abandons it. As in View, a wait leaves the replies pending until they are taken.
class Calls {
 public:
  struct Replies {
    /// Throws the crash, or else an EnvError for all envs that failed.
    void throw_if_failed() const;

    /// A copy that lasts as long as this does.
    std::string_view keep(std::string_view bytes);

    std::vector<std::string_view> values;                  // of a kCall: encoded, one for each row
    std::vector<std::vector<std::string_view>> by_worker;  // of any other op, which has fewer
    std::map<size_t, EnvError> failures;                   // by position
    std::optional<Error> crash;                            // if the call cost a worker its life

   private:
    std::list<std::string> chunks_;  // Each is filled up to its capacity, and so never moves.
    size_t kept_ = 0;
  };

  Calls(Supervisor& supervisor, Sender& sender, uint32_t pool_size)
      : supervisor_(supervisor), sender_(sender), pool_size_(pool_size) {}

  /// Rows may repeat. If it throws, nothing has changed.
  void start(const Rows& rows, Verb verb, const Arguments& arguments, Op op = Op::kCall);
  /// A kSet that a replacement worker gets too, for each env that accepts it, unless a later one
  /// has the same key.
  void start_set(const Rows& rows, const Arguments& arguments, const std::string& key);
  /// After this, no other call, step or reset can start until a wait has begun.
  void start_async(const Rows& rows, Verb verb, const Arguments& arguments);

  /// After a timeout, wait again, or start another call, which drops this one.
  std::shared_ptr<const Replies> wait(Timeout timeout);
  /// Ends the call, if a wait has given its replies.
  void take();
  /// Waits for the replies, takes them, and throws if any failed.
  std::shared_ptr<const Replies> finish();

  uint64_t started() const { return started_; }
  bool can_wait() const { return replies_ != nullptr; }
  /// Forgets a call that has timed out or was interrupted.
  void drop() { replies_.reset(); }
  bool async_pending() const { return async_pending_; }
  /// Lets other things start, as after a wait that was cut short.
  void mark_interrupted() { async_pending_ = false; }
  void require_no_async() const {
    if (async_pending_) throw_async_pending();
  }

  // PoolParts forwards these from Listener.
  void on_record(uint32_t worker, const Record& record);
  void on_finished(uint32_t worker, const Command& command, uint32_t count);
  void on_lost(uint32_t worker, const Command& command, const Error* crash);

 private:
  /// What a call has for the Journal, until all envs have replied. It outlives a call that is
  /// abandoned.
  struct Unjournaled {
    uint64_t order;
    size_t unfinished;
    Journal::Settings settings;  // of a kSet, for the envs that have yet to accept it
    /// By env. They count once its worker has finished, since until then it may get the call again.
    std::map<uint32_t, Journal::ChangePointer> states;
  };

  uint16_t next_serial() const { return serial_ == UINT16_MAX ? 1 : serial_ + 1; }
  bool is_current(uint16_t serial) const { return can_wait() && serial == serial_; }
  void journal_setting(uint16_t serial, uint32_t env);
  void note_state(const Record& record);
  void end_states(uint32_t worker, uint16_t serial, bool keep);
  void count_finished(uint16_t serial, uint32_t count);
  [[noreturn]] static void throw_async_pending();

  Supervisor& supervisor_;
  Sender& sender_;
  uint32_t pool_size_;

  uint64_t started_ = 0;
  uint16_t serial_ = 0;
  bool async_pending_ = false;
  bool shown_ = false;
  size_t unfinished_ = 0;
  std::shared_ptr<Replies> replies_;
  std::vector<std::vector<uint32_t>> positions_;  // of each worker's rows in the request
  std::vector<size_t> received_;                  // from each worker
  std::map<uint16_t, Unjournaled> unjournaled_;   // by serial
};

}  // namespace ringstep::internal
