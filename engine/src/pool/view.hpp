#pragma once

#include "pool/pool_core.hpp"
#include "pool/snapshot_data.hpp"
#include "worker/action_writer.hpp"

namespace ringstep::internal {

/// A snapshot, and where its states go.
struct RestoreRequest {
  SnapshotPointer snapshot;
  /// One for each state, or any number if there is one state. By default states go back to their
  /// own envs; or, in a pool of another size, to all in order. The only state of a pool of one goes
  /// to all.
  std::optional<std::span<const uint32_t>> envs;
  std::string_view context;  // for EnvStates::set_context
  bool clones = false;       // whether by default any single state goes to all envs
};

struct RolloutRequest {
  uint64_t steps = 0;
  // One of these three gives the actions.
  std::span<const Actions> tensors;  // with one step after another
  /// Called for each step in turn, from 0. So it knows the step of an error, which has no number.
  std::function<StepActions(uint32_t step)> actions_of;
  std::string_view policy;  // for MakePolicy
  bool infos = false;
};

/// One autoreset mode on a pool, and the rules for stepping it. Python's, C's and C++'s classes
/// only convert arguments and results around this. Several views may share a pool; each must reset
/// an env that another drove last.
///
/// All throw Error as ErrorCode describes. One that starts something and throws has started
/// nothing.
///
/// A result comes in two parts. A wait gives the batch, even one with rows that failed, and leaves
/// it pending; take() ends it. Whatever can fail, or be interrupted, goes between the two.
class View {
 public:
  /// The pool must outlive it.
  View(PoolCore& core, AutoresetMode mode);

  Turn turn() const { return Turn(core_); }
  /// The lock-step operation that this view has pending, or kIdle.
  Op pending(const PoolParts& parts) const {
    const Deliveries::LockStep& under_way = parts.deliveries.lock_step();
    return under_way.view == id_ ? under_way.op : Op::kIdle;
  }

  /// Lets this view step an env in any state, as Gymnasium's and SB3's process classes do: before
  /// its first reset, and in kDisabled mode after its episode. For a pool that has just opened.
  void step_in_any_state(const Turn& turn);
  /// Only the second of those: an env must still have been reset through this view.
  void step_past_endings() { step_flags_ = Command::kAnyState; }

  // Lock-step. A reset first waits for whatever is under way, and drops it.
  void start_reset(const Turn& turn, const Arguments& arguments);
  void start_step(const Turn& turn, const StepActions& actions);
  Batch wait(const Turn& turn, Timeout timeout);

  // For a subset of the envs. receive() takes the rows of kQueue, and Deliveries::wait_rows those
  // of kHeld.
  void send_reset(const Turn& turn, const Rows& rows, const Arguments& arguments,
                  Delivery delivery = Delivery::kQueue);
  void send(const Turn& turn, const Rows& rows, const StepActions& actions,
            Delivery delivery = Delivery::kQueue);
  /// At the timeout it gives what is ready, which may be nothing.
  Batch receive(const Turn& turn, size_t least, size_t most, Timeout timeout);

  // Single-env semantics, for a view in kDisabled mode: after its episode the env needs a reset.
  void start_single_reset(const Turn& turn, uint32_t env, const Arguments& arguments);
  void start_single_step(const Turn& turn, uint32_t env, const StepActions& actions);
  /// Whether this view's step of its env has not been taken.
  bool single_step_pending(const Turn& turn) const;
  Batch wait_single(const Turn& turn);

  /// Ends the batch of the latest wait, if that is still pending. `unread`: nobody has its Remotes.
  void take(const Turn& turn, bool unread = false);
  /// Takes the batch that a wait has just given. If rows of it failed, throws their EnvError.
  Batch take(const Turn& turn, Batch batch) {
    if (batch.internals().failed) take_and_throw(turn, batch);
    take(turn);
    return batch;
  }

  /// Sets the arguments of automatic resets; see Autoreset::set_arguments.
  void set_autoreset(const Turn& turn, const Rows& rows, const Arguments& arguments, bool once);

  // Snapshots; see view_snapshots.cpp.
  /// Rows may repeat. `context`: for EnvStates::set_context.
  SnapshotPointer snapshot(const Turn& turn, const Rows& rows, std::string_view context);
  /// Lock-step, like a reset, whose wait it shares. It first asks each env if it can take its
  /// state. Results that envs which get no state have pending for receive() stay pending.
  void start_restore(const Turn& turn, const RestoreRequest& request);
  /// The same as send_reset() is to start_reset(): only the envs that get a state have a row.
  void send_restore(const Turn& turn, const RestoreRequest& request);

  // Rollouts, which are lock-step too; see view_rollouts.cpp.
  /// A rollout whose actions have been checked and written.
  struct Staged {
    std::shared_ptr<RolloutData> data;
    Command command;
    std::string shared;
    std::vector<std::string> own;
  };
  /// Changes nothing, so a restore may come between this and the start.
  Staged stage_rollout(const Turn& turn, const RolloutRequest& request);
  /// Throws unless a rollout could start now.
  void require_ready(const Turn& turn) const;
  void start_rollout(const Turn& turn, const Staged& staged);
  /// As wait(). If it has failures, throw its errors() after take().
  std::shared_ptr<const RolloutData> wait_rollout(const Turn& turn, Timeout timeout);

 private:
  void check_restore(const Turn& turn, const RestoreRequest& request, const Rows& rows);
  void require_same_mode(const RestoreRequest& request, const Rows& rows) const;
  /// `targets` are the envs that get a state. `drop` is as for post_reset().
  template <class Drop>
  void post_restore(const Turn& turn, const RestoreRequest& request, const Rows& targets,
                    Sender::Request restore, Drop&& drop);
  void check_reset(const Turn& turn, const Rows& rows, const Arguments& arguments) const;
  /// `drop` makes way for it, once nothing can fail.
  template <class Drop>
  void post_reset(const Turn& turn, const Rows& rows, const Arguments& arguments, Delivery delivery,
                  Drop&& drop);
  bool holds_single(const Turn& turn) const;
  bool is_still_shown(const Turn& turn) const;
  [[noreturn]] void take_and_throw(const Turn& turn, const Batch& batch);

  PoolCore& core_;
  uint32_t id_;
  AutoresetMode mode_;
  uint8_t step_flags_ = 0;
  Delivery shown_ = Delivery::kNone;  // of the batch that a wait has given, until it is taken
  struct {
    uint32_t env = 0;
    Op op = Op::kIdle;  // until it is taken
    bool ends = false;
  } single_;
  std::string dtypes_;  // kept, so that a step allocates nothing
};

}  // namespace ringstep::internal
