// Python's arguments and results around internal::View, which has the rules.
#include <algorithm>

#include "batch_reader.hpp"
#include "bind.hpp"
#include "errors.hpp"
#include "handover.hpp"
#include "pool/view.hpp"
#include "py_pool.hpp"

namespace ringstep::python {
namespace {

using namespace nb::literals;
using internal::Rows;

/// A ringstep._pool.reset.ResetCall, in the form that the engine takes.
class ResetCall {
 public:
  ResetCall(PyPool& pool, nb::handle call)
      : seed_(nb::cast<internal::Seed>(call.attr("seed"))),
        seeds_(nb::cast<std::vector<internal::Seed>>(call.attr("seeds"))),
        mask_(call.attr("mask")),
        each_(pool.encode_each(call.attr("each"))) {
    const nb::object shared = call.attr("keywords");
    if (nb::len(shared) > 0) shared_ = pool.encode(shared);
  }

  internal::Arguments arguments() const {
    return {
        seed_, seeds_, {static_cast<const uint8_t*>(mask_.data()), mask_.size()}, shared_, each_};
  }

 private:
  internal::Seed seed_;
  std::vector<internal::Seed> seeds_;
  nb::bytes mask_;
  std::vector<std::string> each_;
  std::string shared_;
};

void write_bytes(const internal::StepActions& actions, std::string& out) {
  out.clear();
  for (const Actions& tensor : actions.tensors) {
    out += static_cast<char>(tensor.dtype);
    if (tensor.data == nullptr) continue;
    out.append(static_cast<const char*>(tensor.data), tensor.count * size_of(tensor.dtype));
  }
  for (const std::string& values : actions.values) out += values;
}

/// Each method that gives a result leaves it pending, until take().
class PyView {
 public:
  /// `amend`: None, or an object with a method for each kind of result, which may change it.
  PyView(PyPool& pool, AutoresetMode mode, nb::handle observation, nb::handle action,
         nb::object amend)
      : pool_(pool),
        core_(pool.core()),
        view_(std::make_shared<internal::View>(core_, mode)),
        reader_(nb::borrow(pool.reader().hooks())),
        amend_(std::move(amend)),
        observation_(observation, core_.spec().observations),
        action_(action, core_.spec().actions),
        tensors_(core_.spec().actions.size(), Actions(nullptr, DType::kBool, 0)) {}

  std::optional<std::string> pending() const {
    const internal::Op op = pool_.peek([&](auto& parts) { return view_->pending(parts); });
    if (op == internal::Op::kIdle) return std::nullopt;
    return name_of(op);
  }
  bool interrupted() const {
    return pool_.peek([](auto& parts) { return parts.deliveries.lock_step().interrupted; });
  }

  void step_in_any_state() {
    pool_.drive([&](const Turn& turn) { view_->step_in_any_state(turn); });
  }

  void start_reset(nb::handle call) {
    start([&](const Turn& turn) {
      const ResetCall reset(pool_, call);
      pool_.unlocked([&] { view_->start_reset(turn, reset.arguments()); });
    });
  }
  void send_reset(const EnvIdList& ids, nb::handle call) {
    start([&](const Turn& turn) {
      view_->send_reset(turn, pool_.rows(ids), ResetCall(pool_, call).arguments());
    });
  }
  void plan(const EnvIdList& ids, nb::handle call, bool once) {
    pool_.drive([&](const Turn& turn) {
      view_->plan(turn, pool_.rows(ids), ResetCall(pool_, call).arguments(), once);
    });
  }
  void start_step(nb::handle actions) {
    start([&](const Turn& turn) { view_->start_step(turn, split(turn, actions, core_.all())); });
  }
  void send(const EnvIdList& ids, nb::handle actions) {
    start([&](const Turn& turn) {
      view_->send(turn, pool_.rows(ids), split(turn, actions, pool_.rows(ids)));
    });
  }

  nb::tuple step(nb::handle actions) {
    Batch batch = pool_.drive([&](const Turn& turn) {
      // Only the wait releases the lock, so that no thread can change the actions meanwhile.
      view_->start_step(turn, split(turn, actions, core_.all()));
      arrays_.clear();
      return pool_.unlocked([&] { return view_->wait(turn, std::nullopt); });
    });
    return read(std::move(batch), [&](BatchReader& rows) { return for_gymnasium(rows); });
  }

  nb::tuple wait(std::optional<double> timeout) {
    return read(wait_for(timeout), [&](BatchReader& rows) { return for_gymnasium(rows); });
  }

  nb::tuple wait_sb3_step(nb::handle reset_infos, DType rewards) {
    if (pending() == "reset") throw Error(ErrorCode::kNotPending, "a reset was interrupted: reset");
    return read(wait_for({}), [&](BatchReader& rows) {
      return amended("sb3_step", rows.for_sb3(reset_infos, rewards), reset_infos);
    });
  }

  nb::tuple wait_sb3_reset() {
    return read(wait_for({}), [&](BatchReader& rows) {
      return amended("sb3_reset", nb::make_tuple(rows.observations(), rows.infos()));
    });
  }

  nb::tuple receive(size_t least, size_t most, std::optional<double> timeout) {
    Batch batch = pool_.drive([&](const Turn& turn) {
      return pool_.unlocked([&] { return view_->receive(turn, least, most, to_timeout(timeout)); });
    });
    return read(std::move(batch), [&](BatchReader& rows) {
      return nb::make_tuple(rows.env_ids(), for_gymnasium(rows));
    });
  }

  nb::tuple reset_single(uint32_t env, nb::handle call) {
    return single([&](const Turn& turn) {
      const ResetCall reset(pool_, call);
      pool_.unlocked([&] { view_->start_single_reset(turn, env, reset.arguments()); });
    });
  }

  /// A gymnasium.Env has no step_wait, so a step that was interrupted is resumed by the same step.
  nb::tuple step_single(uint32_t env, nb::handle batch_of_one) {
    return single([&](const Turn& turn) {
      const auto actions = split(turn, batch_of_one, std::span<const uint32_t>(&env, 1));
      write_bytes(actions, asked_action_);
      if (view_->single_step_pending(turn) && asked_action_ == sent_action_) return;
      view_->start_single_step(turn, env, actions);
      sent_action_.swap(asked_action_);
    });
  }

  /// The user has the latest result, or else nobody will.
  void take(bool unread = false) {
    pool_.now_or_next([view = view_, unread](const Turn& turn) { view->take(turn, unread); });
    for (size_t i = 0; !unread && i < holds_.size(); ++i)
      nb::inst_ptr<RemoteHold>(holds_[i])->begin();
    holds_.clear();
  }

 private:
  template <class Start>
  void start(Start&& start) {
    pool_.drive([&](const Turn& turn) {
      start(turn);
      arrays_.clear();
      let_carriers_send(turn);
    });
  }

  Batch wait_for(std::optional<double> timeout) {
    return pool_.drive([&](const Turn& turn) {
      return pool_.unlocked([&] { return view_->wait(turn, to_timeout(timeout)); });
    });
  }

  template <class Start>
  nb::tuple single(Start&& start) {
    Batch batch = pool_.drive([&](const Turn& turn) {
      start(turn);
      return pool_.unlocked([&] { return view_->wait_single(turn); });
    });
    return read(std::move(batch),
                [&](BatchReader& rows) { return amended("single", rows.for_single()); });
  }

  /// So that envs on other machines start at once, and not when Python next switches threads.
  static void let_carriers_send(const Turn& turn) {
    internal::Transport& transport = turn->supervisor.workers().transport();
    if (transport.kind() != internal::Transport::Kind::kRemote) return;
    without_gil([&] { transport.wait_until_sent(); });
  }

  /// The result borrows tensors_, arrays_ and values_, which the turn guards.
  internal::StepActions split(const Turn& turn, nb::handle actions, const Rows& rows) {
    turn->calls.require_no_async();  // View would say so too, but only after any bad action.
    values_.clear();
    arrays_.clear();
    // A list of another class may be a PerEnv, whose actions keep the order of their own keys.
    nb::object parts;  // the nest, and each env's order or None
    if (action_.has_own_batches ||
        (PyList_Check(actions.ptr()) && !PyList_CheckExact(actions.ptr()))) {
      parts = action_.node.attr("take_apart")(actions, rows.size());
      actions = PyTuple_GET_ITEM(parts.ptr(), 0);
    }
    const bool uncast = core_.spec().uncast_actions;
    const auto add_values = [&](nb::handle items) {
      values_.resize(rows.size());
      for (size_t i = 0; i < rows.size(); ++i)
        pool_.writer().value(nb::object(items[i]), values_[i]);
    };
    action_.split(actions, [&](const SpaceTree& leaf, nb::handle part) {
      const bool is_tensor = leaf.kind == SpaceTree::Kind::kTensor;
      nb::object given = nb::borrow(part);
      if (!is_tensor || !array_dtype(part) ||
          !std::ranges::equal(shape_of(part), Shape(BatchShape(rows.size(), leaf.spec.shape)))) {
        nb::list ids;
        for (size_t i = 0; i < rows.size(); ++i) ids.append(rows[i]);
        given = leaf.node.attr("rows_of")(part, ids, uncast);
      }
      const size_t count = rows.size() * leaf.count;
      if (const auto dtype = array_dtype(given)) {
        tensors_[leaf.tensor] = {data_of(arrays_.emplace_back(contiguous(given))), *dtype, count};
        // The engine cannot mark an empty tensor as going by value, so those always do.
        if (leaf.count != 0 || !uncast) return;
      } else if (is_tensor) {
        tensors_[leaf.tensor] = {nullptr, leaf.spec.dtype, count};
      }
      add_values(given);
    });
    if (parts.is_valid() && uncast && !parts[1].is_none()) add_values(nb::object(parts[1]));
    return {tensors_, values_};
  }

  template <class... More>
  nb::tuple amended(const char* kind, nb::tuple result, More... more) const {
    return amend_.is_none() ? result : nb::tuple(amend_.attr(kind)(result, more...));
  }
  nb::tuple for_gymnasium(BatchReader& rows) const {
    return amended("gymnasium", rows.for_gymnasium());
  }

  template <class Convert>
  nb::tuple convert_once(Batch batch, Convert& convert) {
    holds_.clear();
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
  bool is_unreadable(Convert& convert) {
    if (core_.closed()) return false;
    std::optional<Batch> again = pool_.drive(
        [&](const Turn& turn) { return pool_.unlocked([&] { return view_->again(turn); }); });
    try {
      if (again) convert_once(std::move(*again), convert);
    } catch (const nb::python_error& error) {
      if (is_interruption(error)) throw;
      return true;
    }
    return false;
  }

  /// Makes Python objects of a batch, outside the turn. One that failed, or cannot be read, is
  /// taken here, so that the pool can go on.
  template <class Convert>
  nb::tuple read(Batch batch, Convert&& convert) {
    if (batch.internals().failed) {
      const nb::object exception = to_exception(batch.internals().errors());
      take(true);
      raise_exception(exception);
    }
    try {
      return convert_once(std::move(batch), convert);
    } catch (const nb::python_error& error) {
      // A warning that is made an error comes only once, and is no interruption.
      if (!is_interruption(error) && (error.matches(PyExc_Warning) || is_unreadable(convert))) {
        take(true);
      }
      throw;
    } catch (const Error&) {
      take();  // It is corrupt, so its Remotes cannot be found.
      throw;
    }
  }

  PyPool& pool_;
  internal::PoolCore& core_;
  std::shared_ptr<internal::View> view_;
  ObjectReader reader_;
  nb::object amend_;
  SpaceTree observation_, action_;
  std::vector<Actions> tensors_;
  std::vector<nb::object> arrays_;
  std::vector<std::string> values_;
  std::string asked_action_, sent_action_;  // of a single env
  std::vector<nb::object> holds_;           // a RemoteHold for each Remote in the latest result
};

}  // namespace

void bind_view(nb::module_& module) {
  nb::class_<PyView>(module, "View")
      .def(nb::init<PyPool&, AutoresetMode, nb::handle, nb::handle, nb::object>(), "pool"_a,
           "mode"_a, "observation"_a, "action"_a, "amend"_a = nb::none(), nb::keep_alive<1, 2>())
      .def("handover",
           [](PyView& view) { return Handover{nb::find(view), [&view] { view.take(); }}; })
      .def_prop_ro("pending", &PyView::pending)
      .def_prop_ro("interrupted", &PyView::interrupted)
      .def("step_in_any_state", &PyView::step_in_any_state)
      .def("start_reset", &PyView::start_reset)
      .def("start_step", &PyView::start_step, "actions"_a.none())
      .def("step", &PyView::step, "actions"_a.none())
      .def("wait", &PyView::wait, "timeout"_a.none())
      .def("wait_sb3_step", &PyView::wait_sb3_step)
      .def("wait_sb3_reset", &PyView::wait_sb3_reset)
      .def("send", &PyView::send, "env_ids"_a.none(), "actions"_a.none())
      .def("send_reset", &PyView::send_reset, "env_ids"_a.none(), "call"_a)
      .def("receive", &PyView::receive, "least"_a, "most"_a, "timeout"_a.none())
      .def("plan", &PyView::plan, "env_ids"_a.none(), "call"_a, "once"_a)
      .def("reset_single", &PyView::reset_single)
      .def("step_single", &PyView::step_single);
}

}  // namespace ringstep::python
