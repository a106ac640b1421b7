#pragma once

#include "ringstep/engine/actions.hpp"
#include "ringstep/engine/autoreset_mode.hpp"
#include "ringstep/engine/batch.hpp"
#include "ringstep/engine/pool.hpp"
#include "ringstep/engine/reset_request.hpp"
#include "ringstep/engine/rollout.hpp"

namespace ringstep {

using EnvIds = std::span<const uint32_t>;

/// A pool's envs with vector semantics: batches in, batches out, and automatic resets.
///
///     VectorEnv envs(Pool(EnvSource::native("ringstep/CartPole-v1"), 64));
///     Batch batch = envs.reset({.seed = 0});
///     batch = envs.step(std::vector<int64_t>(64, 1));
///
/// Several views may share a pool; each must reset an env that another drove last. If an env fails,
/// the call throws EnvError, which has the other envs' results, and the env needs a reset. For an
/// action of several tensors, pass a span with one Actions for each.
class VectorEnv {
 public:
  explicit VectorEnv(Pool pool, AutoresetMode mode = AutoresetMode::kNextStep);

  const Pool& pool() const { return pool_; }
  uint32_t size() const { return pool_.size(); }
  AutoresetMode mode() const { return mode_; }

  /// First waits for whatever is pending, and drops it. With a mask, the envs whose flag is 0 only
  /// repeat their observation.
  Batch reset(const ResetRequest& request = {}, std::span<const uint8_t> mask = {});
  Batch step(std::span<const Actions> actions);
  Batch step(const Actions& actions) { return step({&actions, 1}); }

  /// step() in two halves. After a timeout (kTimeout) the step is still pending.
  void step_async(std::span<const Actions> actions);
  void step_async(const Actions& actions) { step_async({&actions, 1}); }
  Batch step_wait(Timeout timeout = {});

  /// First-ready stepping: start some envs, and take whichever have finished.
  void send(std::span<const Actions> actions, EnvIds envs);
  void send(const Actions& actions, EnvIds envs) { send({&actions, 1}, envs); }
  void send_reset(const ResetRequest& request = {});
  void send_reset(const ResetRequest& request, EnvIds envs);
  /// Waits for `min_envs`, and gives up to `max_envs`, the longest finished first. At the timeout
  /// it gives what is ready, which may be nothing. Throws (kNotPending) if fewer were sent.
  Batch recv(uint32_t min_envs = 1, uint32_t max_envs = UINT32_MAX, Timeout timeout = {});

  /// Gives the envs' automatic resets a seed and options: only the next if `once`, else all from
  /// now on. An empty request takes that back.
  void set_autoreset(const ResetRequest& request, EnvIds envs, bool once = false);

  /// The states of all envs, or of these, which may repeat. Each must be in this view's episode,
  /// with no result pending. Throws EnvError, and changes nothing, if one cannot be saved.
  Snapshot snapshot();
  Snapshot snapshot(EnvIds envs);
  /// From then on the same actions give the same bits. Like reset(), it drops what is pending, and
  /// gives every env's observation. A snapshot of other envs is refused, with nothing changed.
  ///
  /// One state goes to all of `envs`, and several go to them in order. Without `envs`, states go
  /// back to their own; or, in a pool of another size, to all in order. The state of a pool of one
  /// goes to all, and any other single state is refused. Envs that get no state keep what they have
  /// pending for recv().
  Batch restore(const Snapshot& snapshot);
  Batch restore(const Snapshot& snapshot, EnvIds envs);
  /// A restore of these envs, which must have no result pending. recv() gives their rows, and the
  /// other envs cost it nothing. It waits only until these have said that they can take the states.
  void send_restore(const Snapshot& snapshot, EnvIds envs);

  /// As `steps` calls of step(), with one barrier. Each tensor has the actions of one step after
  /// those of the last. An env that fails sits out the rest, and then EnvError is thrown.
  Rollout rollout(std::span<const Actions> actions, uint32_t steps,
                  const RolloutOptions& options = {});
  Rollout rollout(const Actions& actions, uint32_t steps, const RolloutOptions& options = {}) {
    return rollout({&actions, 1}, steps, options);
  }
  /// Goes on waiting for a rollout that `worker_timeout` has left pending.
  Rollout rollout_wait(Timeout timeout = {});

 private:
  Pool pool_;
  AutoresetMode mode_;
  std::shared_ptr<internal::View> view_;
};

}  // namespace ringstep
