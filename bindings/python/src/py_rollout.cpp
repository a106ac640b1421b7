#include "bind.hpp"
#include "chosen_actions.hpp"
#include "errors.hpp"
#include "pool/caller_rollout.hpp"
#include "py_view.hpp"

namespace ringstep::python {

using internal::RecordKind;

/// One rollout of a view, from its actions to its results. Those stay pending until the view's
/// take(). Steps count as in the engine: 0 is the observation at the start.
class PyRollout {
 public:
  explicit PyRollout(PyView& view) : view_(view), pool_(view.pool_) {}

  void require_ready() {
    pool_.drive([&](const Turn& turn) { view_.view_->require_ready(turn); });
  }

  // One of these three comes first. None changes the pool.

  /// False unless each leaf of `actions` is an array with all the steps.
  bool stage_arrays(uint64_t steps, nb::handle actions, bool infos) {
    bool fits = false;
    pool_.drive([&](const Turn& turn) {
      const internal::OnExit release([&] { view_.splitter_.release(); });
      const auto whole = view_.splitter_.split_steps(actions, steps, pool_.core().size());
      fits = whole.has_value();
      if (!whole) return;
      staged_ =
          view_.view_->stage_rollout(turn, {.steps = steps, .tensors = *whole, .infos = infos});
      holds_actions_ =
          std::ranges::equal(*whole, pool_.core().spec().actions, [&](auto& given, auto& spec) {
            return given.dtype == spec.dtype &&
                   (!pool_.core().spec().uncast_actions || size_of(spec.dtype) == 8);
          });
    });
    return fits;
  }

  /// After stage_arrays: whether the rollout's own rows are just those arrays, which actions() then
  /// gives.
  bool holds_actions() const { return holds_actions_; }

  /// `actions_of(step)` gives what a call of step would take. Returns the parts of each step.
  nb::list stage_steps(uint64_t steps, const nb::callable& actions_of, bool infos) {
    nb::list all;
    pool_.drive([&](const Turn& turn) {
      const internal::OnExit release([&] { view_.splitter_.release(); });
      const auto split = [&](uint32_t step) {
        nb::list parts;
        all.append(parts);
        return view_.splitter_.split(actions_of(step), pool_.core().all(), &parts);
      };
      staged_ =
          view_.view_->stage_rollout(turn, {.steps = steps, .actions_of = split, .infos = infos});
    });
    return all;
  }

  /// For a policy in the caller. The engine first makes a rollout of no steps.
  void stage_policy(uint32_t steps, bool infos) {
    pool_.drive([&](const Turn& turn) {
      turn->deliveries.rollouts().require_room(steps);
      const auto no_actions = [](uint32_t /*step*/) { return internal::StepActions{}; };
      staged_ = view_.view_->stage_rollout(turn, {.actions_of = no_actions, .infos = infos});
    });
    chosen_.emplace(steps, pool_.core().size());
    policy_steps_ = steps;
    policy_infos_ = infos;
  }

  void start() {
    view_.start([&](const Turn& turn) {
      view_.view_->start_rollout(turn, staged_.value());
      staged_.reset();
    });
  }

  /// Whether wait() can finish it.
  bool is_pending() const {
    return pool_.peek([&](const internal::PoolParts& parts) {
      if (caller_) return caller_->can_go_on(parts);
      return !staged_ && view_.view_->pending(parts) == internal::Op::kRollout;
    });
  }

  /// `policy` is None, or a ringstep._session.rollout_call.CallerPolicy. What follows reads the
  /// result.
  void wait(std::optional<double> timeout, nb::handle policy) {
    if (!caller_) {
      data_ = pool_.drive([&](const Turn& turn) {
        return pool_.unlocked([&] { return view_.view_->wait_rollout(turn, to_timeout(timeout)); });
      });
      note_failure();
      if (!policy.is_none() && !failed()) begin_policy();
    }
    if (caller_) run_policy(policy, timeout);
    view_.holds_.clear();
  }
  bool failed() const { return error_.is_valid(); }
  /// If it has `failed`: hands over, and raises the exception, whose EnvError gets `result`.
  void raise_error(nb::handle result, nb::handle handover) {
    attach_results(error_, "rollout", result);
    own(PyObject_GetItem(handover.ptr(), Py_None));
    raise_exception(std::exchange(error_, {}));  // Its traceback will refer to this object.
  }
  void drop() {
    view_.take(true);
    data_.reset();
  }

  /// Of a policy: how many steps it has made, and their actions' parts as from stage_steps.
  uint32_t steps_made() const { return caller_ ? caller_->steps_made() : 0; }
  nb::list chosen() const { return chosen_.value().pieces(steps_made()); }

  /// Whether arrays() has all that the steps would give. If not, each must be read.
  bool is_plain() const {
    return view_.amend_.is_none() && view_.observation_.value_leaves == 0 &&
           !view_.observation_.has_own_batches && pool_.core().spec().reward_shape.empty();
  }

  /// (observations, rewards, terminated, truncated), with None for a leaf that has no tensor.
  nb::tuple arrays() const {
    const internal::SlotLayout& slot = data().layout.slot;
    const nb::object observations =
        view_.observation_.join([&](const SpaceTree& leaf) -> nb::object {
          if (leaf.kind == SpaceTree::Kind::kValue) return nb::none();
          return array(slot.fields[leaf.tensor], 0, leaf.spec.dtype, leaf.spec.shape);
        });
    return nb::make_tuple(
        observations, array(slot.rewards(), 1, DType::kFloat64, pool_.core().spec().reward_shape),
        array(slot.terminated(), 1, DType::kBool, {}),
        array(slot.truncated(), 1, DType::kBool, {}));
  }

  nb::object valid() const {
    nb::object rows =
        empty_array(DType::kBool, std::array<int64_t, 2>{data().steps, data().envs()});
    data().find_valid(data_of<uint8_t>(rows));
    return rows;
  }

  nb::object actions() const {
    return view_.splitter_.tree().join([&](const SpaceTree& leaf) {
      const internal::Field& field = data().layout.actions[leaf.tensor];
      return array(field, data().action_rows(field), 1, leaf.spec.dtype, leaf.spec.shape);
    });
  }

  /// By (step, env), where the first step after the start is 0.
  nb::dict final_observations() const {
    nb::dict finals;
    BatchReader reader(data().batch(0), view_.observation_, view_.reader_);
    data().for_each_record(1, data().steps + 1, [&](uint32_t step, const internal::Record& record) {
      if (record.header.kind != RecordKind::kFinalObservation) return;
      finals[nb::make_tuple(step - 1, record.header.row)] = reader.final_observation(record.body);
    });
    return finals;
  }

  /// One step, as the view's wait gives it.
  nb::tuple step(uint32_t index, Format format, nb::handle reset_infos) {
    if (index > data().steps) throw nb::index_error();
    return view_.convert(data().batch(index), format, reset_infos, known_holds());
  }

 private:
  void note_failure() {
    if (data_->failed() && !failed()) error_ = to_exception(data_->errors());
  }

  /// A policy's steps are converted as they come, and again for a result that has their infos.
  PyView::HoldsById* known_holds() { return policy_infos_ ? &holds_ : nullptr; }

  void begin_policy() {
    const auto allocate = [this](size_t bytes) {
      // Fresh pages cost more than filling them. NumPy at least asks for huge ones.
      constexpr size_t kLargestKept = size_t{64} << 20;
      const auto make = [&] { return empty_array(DType::kUInt8, BatchShape(bytes, {})); };
      const nb::object memory =
          bytes > kLargestKept ? make() : pool_.rollout_memory().take(NPY_UINT8, bytes, make);
      return std::shared_ptr<std::byte>(std::make_shared<nb::object>(memory),
                                        data_of<std::byte>(memory));
    };
    pool_.drive([&](const Turn& turn) {
      caller_.emplace(*view_.view_, *turn, data(), policy_steps_, policy_infos_, allocate);
      view_.view_->take(turn);
      data_ = caller_->data();
    });
  }

  void run_policy(nb::handle policy, std::optional<double> timeout) {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point began = Clock::now();
    const auto time_left = [&]() -> Timeout {
      if (!timeout) return std::nullopt;
      return std::max<Seconds>(Seconds(*timeout) - (Clock::now() - began), Seconds(0));
    };
    const nb::object act = policy.attr("act");
    const nb::object env_ids = policy.attr("env_ids");
    const nb::object convert_actions = policy.attr("convert_actions");
    const nb::object reset_infos = policy.attr("reset_infos");
    const auto format = nb::cast<Format>(policy.attr("format"));
    const nb::object observe =
        policy.attr(format == Format::kObservations ? "convert_observations" : "observe");
    nb::object observations;
    while (!caller_->finished()) {
      const uint32_t step = caller_->steps_made();
      if (!caller_->is_stepping()) {
        if (answered_ != step) {  // A policy with a state must not be asked twice.
          if (!observations.is_valid()) observations = policy.attr("observations_at")(step);
          answer_ = act(observations, env_ids);
          answered_ = step;
        }
        start_step(step, convert_actions(answer_));
      }
      const Timeout left = time_left();
      observations = finish_step(left, format, reset_infos, observe);
      if (left == Seconds(0) && !caller_->finished()) {
        throw Error(ErrorCode::kTimeout,
                    "the rollout has not finished in time; it is still pending");
      }
    }
  }

  void start_step(uint32_t step, nb::handle actions) {
    view_.start([&](const Turn& turn) {
      nb::list parts;
      const internal::StepActions split = view_.split(turn, actions, pool_.core().all(), &parts);
      caller_->require_next(step);
      chosen_->put(step, parts);
      caller_->start_step(turn, split);
    });
  }

  /// Hands the step over, and gives its observations. `observe` is a method of CallerPolicy.
  nb::object finish_step(Timeout timeout, Format format, nb::handle reset_infos,
                         nb::handle observe) {
    internal::require_sole_runner(!is_finishing_);
    is_finishing_ = true;
    const internal::OnExit end([this] { is_finishing_ = false; });
    Batch batch = pool_.drive([&](const Turn& turn) {
      return pool_.unlocked([&] { return caller_->wait_step(turn, timeout); });
    });
    note_failure();
    try {
      const nb::tuple result =
          view_.convert_pending(std::move(batch), format, reset_infos, known_holds());
      nb::object observations =
          format == Format::kObservations ? observe(result[0]) : observe(result);
      if (format == Format::kObservations) view_.take();
      caller_->end_step();
      return observations;
    } catch (const nb::python_error&) {
      if (!failed() || view_.pending_op() == internal::Op::kStep) throw;
      // The step could not be read with its blank row, and that must not hide the env's failure.
      caller_->drop_step();
      return {};
    }
  }

  const internal::RolloutData& data() const {
    if (!data_) throw std::logic_error("the rollout has not been waited for");
    return *data_;
  }

  nb::object array(const internal::Field& field, uint32_t first, DType dtype, Shape shape) const {
    return array(field, data().rows(field, first), first, dtype, shape);
  }

  /// `start` is the row of step `first`.
  nb::object array(const internal::Field& field, std::byte* start, uint32_t first, DType dtype,
                   Shape shape) const {
    const internal::RolloutData& rollout = data();
    std::array<int64_t, RINGSTEP_MAX_RANK + 2> axes{rollout.steps + 1 - first, rollout.envs()};
    std::ranges::copy(shape, axes.begin() + 2);
    const Shape whole = Shape(axes).first(shape.size() + 2);
    if (!is_worth_leasing(axes[0] * axes[1] * field.row_bytes, rollout.layout.bytes(1))) {
      return copied_array(dtype, whole, start);
    }
    using Memory = std::shared_ptr<std::byte>;
    const nb::capsule owner(new Memory(rollout.memory),
                            [](void* last) noexcept { delete static_cast<Memory*>(last); });
    return borrowed_array(dtype, whole, start, owner);
  }

  PyView& view_;
  PyPool& pool_;
  bool holds_actions_ = false;
  std::optional<internal::View::Staged> staged_;
  std::shared_ptr<const internal::RolloutData> data_;
  nb::object error_;

  // For a policy in the caller.
  uint32_t policy_steps_ = 0;
  bool policy_infos_ = false;
  std::optional<internal::CallerRollout> caller_;
  std::optional<uint32_t> answered_;  // the latest step for which the policy has given `answer_`
  nb::object answer_;
  std::optional<ChosenActions> chosen_;
  PyView::HoldsById holds_;
  bool is_finishing_ = false;
};

void bind_rollout(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<PyRollout>(module, "Rollout")
      .def(nb::init<PyView&>(), nb::keep_alive<1, 2>())
      .def("require_ready", &PyRollout::require_ready)
      .def("stage_arrays", &PyRollout::stage_arrays)
      .def("stage_steps", &PyRollout::stage_steps)
      .def("stage_policy", &PyRollout::stage_policy)
      .def("start", &PyRollout::start)
      .def_prop_ro("is_pending", &PyRollout::is_pending)
      .def("wait", &PyRollout::wait, "timeout"_a.none(), "policy"_a.none())
      .def_prop_ro("failed", &PyRollout::failed)
      .def("raise_error", &PyRollout::raise_error, "result"_a.none(), "handover"_a)
      .def("drop", &PyRollout::drop)
      .def_prop_ro("steps_made", &PyRollout::steps_made)
      .def_prop_ro("is_plain", &PyRollout::is_plain)
      .def_prop_ro("holds_actions", &PyRollout::holds_actions)
      .def("actions", &PyRollout::actions)
      .def("valid", &PyRollout::valid)
      .def("arrays", &PyRollout::arrays)
      .def("final_observations", &PyRollout::final_observations)
      .def("chosen", &PyRollout::chosen)
      .def("step", &PyRollout::step, "index"_a, "format"_a, "reset_infos"_a.none());
}

}  // namespace ringstep::python
