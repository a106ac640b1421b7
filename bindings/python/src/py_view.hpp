// Python's arguments and results around internal::View, which has the rules.
#pragma once

#include "action_splitter.hpp"
#include "batch_reader.hpp"
#include "pool/view.hpp"
#include "py_pool.hpp"

namespace ringstep::python {

/// Each method that gives a result leaves it pending, until take().
class PyView {
 public:
  /// `amend`: None, or an object with a method for each kind of result, which may change it.
  PyView(PyPool& pool, AutoresetMode mode, nb::handle observation, nb::handle action,
         nb::object amend);

  std::optional<std::string> pending() const;
  bool interrupted() const;
  void step_in_any_state();
  void step_past_endings() { view_->step_past_endings(); }

  // `call` is a ringstep._pool.reset.ResetCall.
  void start_reset(nb::handle call);
  void send_reset(const EnvIdList& ids, nb::handle call);
  void plan(const EnvIdList& ids, nb::handle call, bool once);
  void start_step(nb::handle actions);
  void send(const EnvIdList& ids, nb::handle actions);

  nb::tuple step(nb::handle actions);
  nb::tuple wait(std::optional<double> timeout);
  nb::tuple wait_sb3_step(nb::handle reset_infos, DType rewards);
  nb::tuple wait_sb3_reset();
  nb::tuple receive(size_t least, size_t most, std::optional<double> timeout);
  /// As receive, but flat, and with a list that has each env's own info.
  nb::tuple receive_listed(size_t least, size_t most, std::optional<double> timeout);
  /// The envs that were sent, and have not been received.
  nb::list queued() const;

  nb::tuple reset_single(uint32_t env, nb::handle call);
  /// A gymnasium.Env has no step_wait, so a step that was interrupted is resumed by the same step.
  nb::tuple step_single(uint32_t env, nb::handle batch_of_one);

  /// The user has the latest result, or else nobody will.
  void take(bool unread = false);

 private:
  friend class PyRollout;
  friend struct PySnapshot;

  /// A step of a policy's rollout, while the vector class waits for it.
  struct PolicyStep {
    std::optional<double> timeout;
    /// Gets the step's batch, and returns the one to read, in which rows may have failed.
    std::function<Batch(Batch)> keep;
  };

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

  Batch wait_for(std::optional<double> timeout);
  Batch wait_for_any(size_t least, size_t most, std::optional<double> timeout);
  template <class Start>
  nb::tuple single(Start&& start);

  template <class... More>
  nb::tuple amended(const char* kind, nb::tuple result, More... more) const {
    return amend_.is_none() ? result : nb::tuple(amend_.attr(kind)(result, more...));
  }
  nb::tuple for_gymnasium(BatchReader& rows) const {
    return amended("gymnasium", rows.for_gymnasium());
  }
  nb::tuple for_sb3_step(BatchReader& rows, nb::handle reset_infos, DType rewards) const {
    return amended("sb3_step", rows.for_sb3(reset_infos, rewards), reset_infos);
  }
  nb::tuple for_sb3_reset(BatchReader& rows) const {
    return amended("sb3_reset", nb::make_tuple(rows.observations(), rows.infos()));
  }

  /// Makes Python objects of a batch, and adds to `holds_`.
  template <class Convert>
  nb::tuple convert_batch(Batch batch, Convert&& convert) {
    const internal::OnExit forget([this] { reader_.remotes.clear(); });
    BatchReader rows(std::move(batch), observation_, reader_);
    nb::tuple result = convert(rows);
    for (const auto& [id, remote] : reader_.remotes) {
      remote.attr("_hold") = holds_.emplace_back(nb::cast(RemoteHold(pool_.remotes(), id)));
    }
    return result;
  }
  /// Whether what has just gone wrong with the pending batch would go wrong each time.
  template <class Convert>
  bool is_unreadable(Convert& convert);
  /// A ringstep.Batch of the rows that have not failed, if they can be read.
  std::optional<nb::object> read_survivors(const Batch& batch);
  /// Takes a batch in which rows have failed, and raises their exception.
  [[noreturn]] void raise_failure(const Batch& batch);
  /// Makes Python objects of a batch, outside the turn. One that failed, or cannot be read, is
  /// taken here, so that the pool can go on.
  template <class Convert>
  nb::tuple read(Batch batch, Convert&& convert);

  PyPool& pool_;
  internal::PoolCore& core_;
  std::shared_ptr<internal::View> view_;
  ObjectReader reader_;
  nb::object amend_;
  SpaceTree observation_;
  ActionSplitter splitter_;
  std::string asked_action_, sent_action_;  // of a single env
  std::vector<nb::object> holds_;           // a RemoteHold for each Remote in the latest result
  nb::object rollout_plan_;                 // what Python has noted of the pending rollout
  const PolicyStep* policy_step_ = nullptr;
};

}  // namespace ringstep::python
