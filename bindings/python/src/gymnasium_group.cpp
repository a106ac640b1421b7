// Gymnasium envs, which are stepped one by one.
#include <nanobind/stl/string.h>

#include <algorithm>
#include <limits>

#include "global_generators.hpp"
#include "passthrough.hpp"
#include "python_group.hpp"
#include "tensor_copy.hpp"

namespace ringstep::python {
namespace {

using internal::Decoder;

class GymnasiumGroup final : public PythonGroup, public internal::EnvStates {
 public:
  using PythonGroup::PythonGroup;

  void load(std::string_view config, uint32_t first, uint32_t count) override {
    PythonGroup::load(config, first, count);
    generators_object_ = python_.attr("generators").attr("core");
    generators_ = nb::inst_ptr<GlobalGenerators>(generators_object_);
    observations_.resize(count);
    infos_.resize(count);
    reshaped_rewards_.resize(count);
  }

  void leave() override {
    if (generators_ != nullptr) generators_->end_command();
    if (std::exchange(begun_, false)) end_states();
    if (std::exchange(paused_collector_, false)) PyGC_Enable();
    PythonGroup::leave();
  }

  Spec spec() override {
    Spec spec = PythonGroup::spec();
    guarded([&] {
      if (const nb::object preserved = python_.attr("preserved"); !preserved.is_none()) {
        preserved_ = {nb::cast<bool>(preserved.attr("types")),
                      nb::cast<bool>(preserved.attr("final"))};
      }
    });
    take_reward_shape();
    return spec;
  }

  bool adapt_to(const Spec& spec, const std::string& nesting) override {
    return guarded([&] {
      const bool fits = describe_like(spec, nesting, preserved_ && preserved_->types);
      take_reward_shape();
      if (fits || !preserved_ || !preserved_->types) return fits;
      const nb::object trees = python_.attr("adapt")(!spec.actions.empty());
      observation_.emplace(nb::object(trees[0]), spec.observations);
      action_.emplace(nb::object(trees[1]), spec.actions);
      spec_ = spec;
      return true;
    });
  }

  void reset(uint32_t env, const internal::Seed& seed, std::string_view keywords,
             std::string& info) override {
    guarded([&] {
      const nb::object arguments =
          keywords.empty() ? nb::dict() : converting([&] { return reader_.read(keywords); });
      if (seed) arguments["seed"] = *seed;
      generators_->enter(env);
      if (seed) generators_->on_seeded_reset(*seed);
      const nb::object given = stepper(env).attr(reset_name_)(**arguments);
      take_reset(env, given, info);
    });
  }

  internal::Ending step(uint32_t env, const internal::Action& action, double* reward,
                        std::string& info) override {
    return guarded([&] {
      const nb::object argument = converting([&] { return build_action(action); });
      generators_->enter(env);
      const nb::object given =
          own(PyObject_CallMethodOneArg(stepper(env).ptr(), step_name_.ptr(), argument.ptr()));
      end_if_child();  // A forked child must end before it writes the reward into the slot.
      return converting([&] { return take_step(env, unpack(given, 5), reward, info); });
    });
  }

  void observe(uint32_t env, void* const* tensors, std::string& values) override {
    guarded([&] { appending(values, [&] { write_observation(env, tensors, values); }); });
  }

  void repeat(uint32_t env, std::string& info) override {
    if (!preserved_) return;
    guarded([&] {
      converting([&] { writer_.info(python_.attr("repeat_overflow")(*latest(env)), info); });
    });
  }

  EnvStates* states() override { return this; }
  void set_context(std::string_view context) override { context_ = context; }

  const std::string& kind(uint32_t env) override {
    return kind_ =
               guarded([&] { return nb::cast<std::string>(python_states().attr("kind")(env)); });
  }
  bool takes(uint32_t env, std::string_view saved_kind) override {
    return kind(env) == saved_kind || guarded([&] {
             return nb::cast<std::string>(python_states().attr("kind_in_version_1")(env)) ==
                    saved_kind;
           });
  }
  std::span<const internal::Attachment> save(uint32_t env, std::string& out) override {
    guarded([&] {
      const nb::object saved = python_states().attr("save")(env, *latest(env));
      out += view_of(nb::bytes(nb::object(saved[0])));
      attachments_.clear();
      for (const auto [key, bytes] : nb::cast<nb::dict>(attached_.emplace_back(saved[1]))) {
        attachments_.push_back(
            {view_of(nb::borrow<nb::bytes>(key)), view_of(nb::borrow<nb::bytes>(bytes))});
      }
    });
    return attachments_;
  }
  bool checks_states() const override { return true; }
  void check_state(uint32_t env, const internal::SavedState& state) override {
    // The loaded states pile up until the restore, and the collector would go through them all.
    paused_collector_ |= PyGC_Disable() != 0;
    guarded([&] { python_states().attr("check")(env, *to_python(state)); });
  }
  void restore(uint32_t env, const internal::SavedState& state, std::string& info) override {
    guarded(
        [&] { take_reset(env, python_states().attr("restore")(env, *to_python(state)), info); });
  }
  void adopt(uint32_t env, const internal::SavedState& state, bool is_own) override {
    guarded([&] { python_states().attr("adopt")(env, is_own, *to_python(state)); });
  }
  std::string portable(std::string_view keywords) override {
    if (keywords.empty()) return {};
    return guarded([&] {
      return std::string(
          view_of(nb::bytes(python_states().attr("portable")(reader_.read(keywords)))));
    });
  }

 private:
  nb::object stepper(uint32_t env) const {
    return nb::borrow(PyList_GET_ITEM(steppers_.ptr(), env));
  }

  void take_reward_shape() {
    reward_shape_ = spec_.reward_shape;
    reward_count_ = spec_.reward_count();
    rewards_fit_ = reward_shape_.empty();
  }

  void take_reset(uint32_t env, const nb::object& given, std::string& info) {
    converting([&] {
      const nb::object result = unpack(given, 2);
      observations_[env] = nb::borrow(PyTuple_GET_ITEM(result.ptr(), 0));
      write_info(env, PyTuple_GET_ITEM(result.ptr(), 1), info);
    });
  }

  /// The env's latest observation and info, or None for each.
  nb::tuple latest(uint32_t env) const {
    if (!infos_[env].is_valid()) return nb::make_tuple(nb::none(), nb::none());
    return nb::make_tuple(observations_[env], infos_[env].is_none() ? nb::dict() : infos_[env]);
  }

  /// The worker's ringstep._worker.states.States, which has heard of the command's context.
  nb::object python_states() {
    nb::object states = python_.attr("states");
    if (begun_) return states;
    common_ = states.attr("common");
    states.attr("begin")(context_.empty() ? nb::none()
                                          : converting([&] { return reader_.read(context_); }));
    begun_ = true;
    return states;
  }

  /// Frees what the command's envs have had in common.
  void end_states() noexcept {
    attached_.clear();
    received_.clear();
    PyDict_Clear(common_.ptr());
  }

  /// The state's bytes and a list of its attachments. Envs that have one in common share its copy.
  nb::tuple to_python(const internal::SavedState& state) {
    nb::list attached;
    for (const std::string_view bytes : state.attached) {
      nb::object& copy = received_[bytes.data()];
      if (!copy.is_valid()) copy = to_bytes(bytes);
      attached.append(copy);
    }
    return nb::make_tuple(to_bytes(state.bytes), attached);
  }

  internal::Ending take_step(uint32_t env, nb::handle result, double* reward, std::string& info) {
    const auto item = [&](int index) { return nb::handle(PyTuple_GET_ITEM(result.ptr(), index)); };
    observations_[env] = nb::borrow(item(0));
    if (PyFloat_Check(item(1).ptr()) && reward_shape_.empty()) {
      *reward = PyFloat_AS_DOUBLE(item(1).ptr());
    } else {
      write_reward(env, item(1), reward);
    }
    const internal::Ending ending{flag(item(2), "terminated"), flag(item(3), "truncated")};
    write_info(env, item(4), info);
    return ending;
  }

  void write_observation(uint32_t env, void* const* tensors, std::string& values) {
    // Under kAnyState, a reset's mask may leave out an env that has given none yet.
    if (!observations_[env].is_valid()) observations_[env] = observation_->node.attr("blank")();
    observation_->split(observations_[env], [&](const SpaceTree& leaf, nb::handle part) {
      if (leaf.kind == SpaceTree::Kind::kValue) return writer_.value(part, values);
      copy_tensor(leaf, part, tensors[leaf.tensor]);
    });
    if (reshaped_rewards_[env].is_valid()) writer_.value(reshaped_rewards_[env], values);
  }

  /// A reward of another shape than the spec's leaves NaN in the row, and observe() sends it.
  void write_reward(uint32_t env, nb::handle value, double* row) {
    const auto copy = [&](nb::handle source) {
      return copy_quickly(source, DType::kFloat64, reward_shape_, reward_count_, row);
    };
    if (rewards_fit_ && copy(value)) return;
    nb::object converted = python_.attr("rewards").attr("convert")(value);
    rewards_fit_ = copy(converted);
    if (rewards_fit_) return;
    std::fill_n(row, reward_count_, std::numeric_limits<double>::quiet_NaN());
    reshaped_rewards_[env] = std::move(converted);
  }

  /// Each env gets arrays of its own, and scalars where iterating over the batch would give them.
  nb::object build_action(const internal::Action& action) {
    Decoder values(action.values);
    nb::object built = action_->join([&](const SpaceTree& leaf) {
      // A Python caller sends an empty tensor by value too.
      if (leaf.kind == SpaceTree::Kind::kValue || (leaf.count == 0 && !action.values.empty())) {
        return reader_.read(values);
      }
      DType dtype = leaf.spec.dtype;
      if (!action.dtypes.empty()) {
        const char code = action.dtypes.at(leaf.tensor);
        if (code == internal::Action::kByValue) return reader_.read(values);
        dtype = static_cast<DType>(code);
      }
      const void* data = action.tensors[leaf.tensor];
      return leaf.spec.shape.empty() ? make_scalar(dtype, data)
                                     : copied_array(dtype, leaf.spec.shape, data);
    });
    if (values.done()) return built;
    return python_.attr("in_order")(built, reader_.read(values));
  }

  /// What reset or step has returned, as a tuple of `count` items.
  nb::object unpack(nb::object result, Py_ssize_t count) {
    if (!PyTuple_Check(result.ptr()) || PyTuple_GET_SIZE(result.ptr()) != count) {
      result = python_.attr("unpack")(result, count);
    }
    if (const auto fit = preserved_ ? fit_of(result, *preserved_, *observation_) : Fit{};
        !fit.observation || !fit.rest) {
      result = python_.attr("with_overflow")(result, fit.observation);
    }
    return result;
  }

  bool flag(nb::handle value, const char* name) {
    if (PyBool_Check(value.ptr())) return value.ptr() == Py_True;
    uint8_t byte = 0;
    if (copy_quickly(value, DType::kBool, {}, 1, &byte)) return byte != 0;
    return nb::cast<bool>(python_.attr("flag")(value, name));
  }

  void write_info(uint32_t env, nb::handle info, std::string& out) {
    if (!PyDict_CheckExact(info.ptr())) return write_info(env, python_.attr("info")(info), out);
    if (PyDict_GET_SIZE(info.ptr()) == 0) {  // Python reuses it at once if nothing keeps it.
      if (!infos_[env].is_none()) infos_[env] = nb::none();
      return;
    }
    writer_.info(info, out);
    infos_[env] = writer_.without_remotes(info);
  }

  nb::object step_name_ = own(PyUnicode_InternFromString("step"));
  nb::object reset_name_ = own(PyUnicode_InternFromString("reset"));
  std::vector<int64_t> reward_shape_;
  size_t reward_count_ = 1;
  bool rewards_fit_ = false;  // whether they are known to have the spec's shape
  nb::list steppers_ = nb::cast<nb::list>(python_.attr("steppers"));  // Python fills and edits it.
  std::optional<Preserved> preserved_;
  nb::object generators_object_;
  GlobalGenerators* generators_ = nullptr;
  nb::object common_;   // States.common
  bool begun_ = false;  // whether python_states() has heard of this command
  bool paused_collector_ = false;
  std::vector<nb::object> attached_;  // what the attachments of this command's states borrow
  std::vector<internal::Attachment> attachments_;
  std::map<const char*, nb::object> received_;  // this command's attachments, by address
  std::vector<nb::object> observations_;        // the latest, which observe() copies
  std::vector<nb::object> infos_;               // the latest, for a snapshot; None if empty
  std::vector<nb::object> reshaped_rewards_;    // the latest, if they have another shape
  std::string context_, kind_;
};

}  // namespace

std::unique_ptr<internal::EnvGroup> make_gymnasium_group(nb::object envs) {
  return std::make_unique<GymnasiumGroup>(std::move(envs));
}

}  // namespace ringstep::python
