#include "bind.hpp"
#include "errors.hpp"
#include "py_view.hpp"

namespace ringstep::python {

using internal::RecordKind;

/// One rollout of a view, from its actions to its results. Those stay pending until the view's
/// take(). Steps count as in the engine: 0 is the observation at the start.
class PyRollout {
 public:
  explicit PyRollout(PyView& view) : view_(view), pool_(view.pool_) {}

  void require_room(uint64_t steps) {
    pool_.drive([&](const Turn& turn) { turn->deliveries.rollouts().require_room(steps); });
  }
  void require_ready() {
    pool_.drive([&](const Turn& turn) { view_.view_->require_ready(turn); });
  }

  // One of these two comes first. Neither changes the pool.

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

  /// `plan` stays with the view while the rollout is pending.
  void start(nb::object plan) {
    view_.start([&](const Turn& turn) {
      view_.view_->start_rollout(turn, staged_.value());
      view_.rollout_plan_ = std::move(plan);
      staged_.reset();
    });
  }

  nb::object pending_plan() const {
    const bool pending = view_.rollout_plan_.is_valid() && view_.pending() == "rollout";
    return pending ? view_.rollout_plan_ : nb::none();
  }

  /// For the view's pending rollout, whichever object has started it. What follows reads it.
  void wait(std::optional<double> timeout) {
    data_ = pool_.drive([&](const Turn& turn) {
      return pool_.unlocked([&] { return view_.view_->wait_rollout(turn, to_timeout(timeout)); });
    });
    view_.holds_.clear();
    if (data_->failed()) error_ = to_exception(data_->errors());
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

  // A policy in the caller goes on from a rollout of no steps, one step at a time. Each step is
  // copied in here, so that the methods further down read them all, but without infos.

  void begin_steps(uint32_t steps) {
    const internal::RolloutData& start = data();
    internal::DataLayout layout(start.owner->spec(), (steps + 1) * start.envs());
    // NumPy asks for huge pages, which are much quicker to fill.
    const nb::object memory = empty_array(DType::kUInt8, BatchShape(layout.bytes(1), {}));
    auto whole = std::make_shared<internal::RolloutData>(internal::RolloutData{
        .owner = start.owner,
        .steps = steps,
        .layout = std::move(layout),
        .records = internal::RolloutRecords(1),
        .memory = {std::make_shared<nb::object>(memory), data_of<std::byte>(memory)},
        .rests_after_ending = start.rests_after_ending});
    whole->put(0, start.batch(0).internals(), is_plain());
    moves_ = pool_.peek(moves_of);
    data_ = growing_ = std::move(whole);
  }

  /// Whether nothing else has stepped or reset the envs, or taken a step's result.
  bool can_go_on() const {
    return pool_.peek(moves_of) == moves_ && is_stepping_ == (view_.pending() == "step");
  }

  void start_step(uint32_t step, nb::handle actions) {
    view_.start([&](const Turn& turn) {
      require_sole_runner(step == made_ && step < data().steps && !is_stepping_);
      nb::list parts;
      const internal::StepActions split = view_.split(turn, actions, pool_.core().all(), &parts);
      for (size_t i = 0; i < parts.size(); ++i) parts[i] = copy_of(parts[i]);
      chosen_.resize(made_ + 1);
      view_.view_->start_step(turn, split);
      chosen_.back() = std::move(parts);
      moves_ = moves_of(*turn);
      is_stepping_ = true;
    });
  }

  /// Calls the vector class's `step_wait`, and gives its result, which also becomes latest(). If an
  /// env has failed, its row is blank, and the step is the last.
  nb::object wait_step(nb::handle step_wait, nb::handle envs, std::optional<double> timeout) {
    require_sole_runner(is_stepping_ && view_.policy_step_ == nullptr);
    const PyView::PolicyStep step{timeout, [this](Batch batch) { return keep(std::move(batch)); }};
    view_.policy_step_ = &step;
    const internal::OnExit end([this] { view_.policy_step_ = nullptr; });
    try {
      latest_ = step_wait(envs);
    } catch (const nb::python_error&) {
      if (!failed() || view_.pending() == "step") throw;
      // The step could not be read with its blank row, and that must not hide the env's failure.
      growing_->steps = made_;
      chosen_.pop_back();
      is_stepping_ = false;
      return nb::none();
    }
    ++made_;
    is_stepping_ = false;
    return latest_;
  }

  uint32_t steps() const { return data().steps; }
  uint32_t steps_made() const { return made_; }
  bool is_stepping() const { return is_stepping_; }
  nb::object latest() const { return latest_; }
  /// For each step that was started: its actions' parts, as from stage_steps.
  nb::list chosen() const {
    nb::list all;
    for (const nb::object& parts : chosen_) all.append(parts);
    return all;
  }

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
    std::vector<uint8_t> rows(size_t{data().steps} * data().envs());
    data().find_valid(rows.data());
    return copied_array(DType::kBool, std::array<int64_t, 2>{data().steps, data().envs()},
                        rows.data());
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

  nb::object observations(uint32_t index) {
    return read(index, [](BatchReader& rows) { return nb::make_tuple(rows.observations()); })[0];
  }

  // One step, as the view's wait of the same name gives it.
  nb::tuple step(uint32_t index) {
    return read(index, [&](BatchReader& rows) { return view_.for_gymnasium(rows); });
  }
  nb::tuple sb3_step(uint32_t index, nb::handle reset_infos, DType rewards) {
    return read(index,
                [&](BatchReader& rows) { return view_.for_sb3_step(rows, reset_infos, rewards); });
  }
  nb::tuple sb3_reset() {
    return read(0, [&](BatchReader& rows) { return view_.for_sb3_reset(rows); });
  }

 private:
  /// How often the pool's envs have been given anything but a call.
  static uint64_t moves_of(const internal::PoolParts& parts) {
    return parts.sender.posted() - parts.calls.started();
  }

  static void require_sole_runner(bool is_sole) {
    if (!is_sole) throw Error(ErrorCode::kConcurrent, "another call has gone on with this rollout");
  }

  /// A policy may write its next actions into the same buffer.
  static nb::object copy_of(nb::handle part) {
    if (array_dtype(part)) return own(PyArray_NewCopy(as_array(part), NPY_CORDER));
    return nb::module_::import_("copy").attr("deepcopy")(part);
  }

  Batch keep(Batch batch) {
    const internal::BatchData& step = batch.internals();
    growing_->put(made_ + 1, step, is_plain());
    if (!step.failed) return batch;
    if (!failed()) {
      nb::object error = to_exception(step.errors());
      nb::module_::import_("ringstep._errors").attr("name_step")(error, made_);
      error_ = std::move(error);
    }
    return growing_->batch(made_ + 1);
  }

  const internal::RolloutData& data() const {
    if (!data_) throw std::logic_error("the rollout has not been waited for");
    return *data_;
  }

  template <class Convert>
  nb::tuple read(uint32_t step, Convert&& convert) {
    if (step > data().steps) throw nb::index_error();
    return view_.convert_batch(data().batch(step), convert);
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
  std::shared_ptr<internal::RolloutData> growing_;  // the same as `data_`
  std::vector<nb::object> chosen_;
  nb::object latest_ = nb::none();
  uint64_t moves_ = 0;
  uint32_t made_ = 0;
  bool is_stepping_ = false;
};

void bind_rollout(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<PyRollout>(module, "Rollout")
      .def(nb::init<PyView&>(), nb::keep_alive<1, 2>())
      .def("require_room", &PyRollout::require_room)
      .def("require_ready", &PyRollout::require_ready)
      .def("stage_arrays", &PyRollout::stage_arrays)
      .def("stage_steps", &PyRollout::stage_steps)
      .def("start", &PyRollout::start)
      .def_prop_ro("pending_plan", &PyRollout::pending_plan)
      .def("wait", &PyRollout::wait, "timeout"_a.none())
      .def_prop_ro("failed", &PyRollout::failed)
      .def("raise_error", &PyRollout::raise_error, "result"_a.none(), "handover"_a)
      .def("drop", &PyRollout::drop)
      .def("begin_steps", &PyRollout::begin_steps)
      .def("can_go_on", &PyRollout::can_go_on)
      .def("start_step", &PyRollout::start_step, "step"_a, "actions"_a.none())
      .def("wait_step", &PyRollout::wait_step, "step_wait"_a, "envs"_a, "timeout"_a.none())
      .def_prop_ro("steps", &PyRollout::steps)
      .def_prop_ro("steps_made", &PyRollout::steps_made)
      .def_prop_ro("is_stepping", &PyRollout::is_stepping)
      .def_prop_ro("latest", &PyRollout::latest)
      .def_prop_ro("is_plain", &PyRollout::is_plain)
      .def_prop_ro("holds_actions", &PyRollout::holds_actions)
      .def("actions", &PyRollout::actions)
      .def("valid", &PyRollout::valid)
      .def("arrays", &PyRollout::arrays)
      .def("final_observations", &PyRollout::final_observations)
      .def("chosen", &PyRollout::chosen)
      .def("observations", &PyRollout::observations)
      .def("step", &PyRollout::step)
      .def("sb3_step", &PyRollout::sb3_step)
      .def("sb3_reset", &PyRollout::sb3_reset);
}

}  // namespace ringstep::python
