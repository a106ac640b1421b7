// Python's arguments and results around internal::View, which has the rules.
#pragma once

#include <unordered_map>

#include "action_splitter.hpp"
#include "batch_reader.hpp"
#include "pool/view.hpp"
#include "py_pool.hpp"

namespace ringstep::python {

/// Each method that gives a result leaves it pending, until take().
class PyView {
 public:
  /// `amend`: None, or a ringstep._session.overflow.OverflowMerger, which completes each result.
  PyView(PyPool& pool, AutoresetMode mode, nb::handle observation, nb::handle action,
         nb::object amend);

  std::optional<std::string> pending() const;
  bool interrupted() const;
  void step_in_any_state();
  void step_past_endings() { view_->step_past_endings(); }

  // `call` is a ringstep._pool.reset.ResetCall.
  void start_reset(nb::handle call);
  void send_reset(const EnvIdList& ids, nb::handle call);
  void set_autoreset(const EnvIdList& ids, nb::handle call, bool once);
  void start_step(nb::handle actions);
  /// `env_ids` are as the user gave them.
  void send(nb::handle env_ids, nb::handle actions);

  /// start_step() and wait() in one call, in Gymnasium's format.
  nb::tuple step(nb::handle actions);
  /// `reset_infos` is as for BatchReader::read.
  nb::tuple wait(Format format, std::optional<double> timeout, nb::handle reset_infos);
  /// (the envs' ids, their result)
  nb::tuple receive(Format format, size_t least, size_t most, std::optional<double> timeout);
  /// The envs that were sent, and have not been received.
  nb::list queued() const;
  size_t queued_count() const;

  nb::tuple reset_single(uint32_t env, nb::handle call);
  /// A gymnasium.Env has no step_wait, so a step that was interrupted is resumed by the same step.
  nb::tuple step_single(uint32_t env, nb::handle batch_of_one);

  /// The user has the latest result, or else nobody will.
  void take(bool unread = false);

 private:
  friend class PyRollout;
  friend struct PySnapshot;

  /// For a batch that is converted more than once: the RemoteHold of each Remote, by its id.
  using HoldsById = std::unordered_map<uint64_t, nb::object>;

  template <class Start>
  void start(Start&& start) {
    pool_.drive([&](const Turn& turn) {
      start(turn);
      splitter_.release();
      let_carriers_send(turn);
    });
  }
  /// So that envs on other machines start at once, and not when Python next switches threads.
  static void let_carriers_send(const Turn& turn);
  /// The turn guards what the result borrows.
  internal::StepActions split(const Turn& turn, nb::handle actions, const internal::Rows& rows,
                              nb::list* parts = nullptr);

  internal::Op pending_op() const;
  template <class Start>
  nb::tuple single(Start&& start);

  /// Makes Python objects of a batch, and adds to `holds_`.
  nb::tuple convert(Batch batch, Format format, nb::handle reset_infos, HoldsById* known = nullptr);
  /// The same for the pending batch. If it can never be read it is taken, so that the pool goes on.
  nb::tuple convert_pending(Batch batch, Format format, nb::handle reset_infos,
                            HoldsById* known = nullptr);
  /// As convert_pending(), but a batch in which rows have failed raises their exception.
  nb::tuple read(Batch batch, Format format, nb::handle reset_infos = {});
  /// A ringstep.Batch of the rows that have not failed, if they can be read.
  std::optional<nb::object> read_survivors(const Batch& batch);
  /// Takes a batch in which rows have failed, and raises their exception.
  [[noreturn]] void raise_failure(const Batch& batch);

  PyPool& pool_;
  internal::PoolCore& core_;
  std::shared_ptr<internal::View> view_;
  ObjectReader reader_;
  nb::object amend_;
  SpaceTree observation_;
  ActionSplitter splitter_;
  FinalArrays finals_;
  std::string asked_action_, sent_action_;  // of a single env
  std::vector<nb::object> holds_;           // a RemoteHold for each Remote in the latest result
};

}  // namespace ringstep::python
