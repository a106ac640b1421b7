#include "bind.hpp"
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

  /// How often the pool's envs have been given anything but a call.
  uint64_t moves() const {
    return pool_.peek([](auto& parts) { return parts.sender.posted() - parts.calls.started(); });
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

  /// `policy` is for PythonEnvs.load_policy.
  void stage_policy(uint64_t steps, nb::handle policy, bool infos) {
    const std::string encoded = pool_.encode(policy);
    pool_.drive([&](const Turn& turn) {
      staged_ =
          view_.view_->stage_rollout(turn, {.steps = steps, .policy = encoded, .infos = infos});
    });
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
    if (!data_->failed()) return;
    const nb::object exception = to_exception(data_->errors());
    drop();
    raise_exception(exception);
  }
  void drop() {
    view_.take(true);
    data_.reset();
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

  /// Whether the step after an episode's end is no transition, and which envs start at an end.
  nb::tuple resting() const {
    const internal::SlotLayout& slot = data().layout.slot;
    const nb::object ended = array(slot.terminated(), 0, DType::kBool, {}) |
                             array(slot.truncated(), 0, DType::kBool, {});
    return nb::make_tuple(data().rests_after_ending, ended[0]);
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
    data().records.for_each(1, UINT32_MAX, [&](uint32_t step, const internal::Record& record) {
      if (record.header.kind != RecordKind::kFinalObservation) return;
      finals[nb::make_tuple(step - 1, record.header.row)] = reader.final_observation(record.body);
    });
    return finals;
  }

  /// What the policy chose: the parts of each worker, step after step.
  nb::list chosen() const {
    nb::list all;
    data().records.for_each(1, UINT32_MAX, [&](uint32_t /*step*/, const internal::Record& record) {
      if (record.header.kind == RecordKind::kActions) all.append(view_.reader_.read(record.body));
    });
    return all;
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
};

void bind_rollout(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<PyRollout>(module, "Rollout")
      .def(nb::init<PyView&>(), nb::keep_alive<1, 2>())
      .def_prop_ro("moves", &PyRollout::moves)
      .def("require_room", &PyRollout::require_room)
      .def("require_ready", &PyRollout::require_ready)
      .def("stage_arrays", &PyRollout::stage_arrays)
      .def("stage_steps", &PyRollout::stage_steps)
      .def("stage_policy", &PyRollout::stage_policy)
      .def("start", &PyRollout::start)
      .def_prop_ro("pending_plan", &PyRollout::pending_plan)
      .def("wait", &PyRollout::wait, "timeout"_a.none())
      .def("drop", &PyRollout::drop)
      .def_prop_ro("is_plain", &PyRollout::is_plain)
      .def_prop_ro("holds_actions", &PyRollout::holds_actions)
      .def("actions", &PyRollout::actions)
      .def("valid", &PyRollout::valid)
      .def("resting", &PyRollout::resting)
      .def("arrays", &PyRollout::arrays)
      .def("final_observations", &PyRollout::final_observations)
      .def("chosen", &PyRollout::chosen)
      .def("step", &PyRollout::step)
      .def("sb3_step", &PyRollout::sb3_step)
      .def("sb3_reset", &PyRollout::sb3_reset);
}

}  // namespace ringstep::python
